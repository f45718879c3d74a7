"""The questions that follow a posterior: what to test next, why it is so, and what it rests on."""
