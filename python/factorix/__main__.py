"""``python -m factorix`` is the command line."""

from .cli import main

main()
