"""The effects of interventions where some causes are hidden, and counterfactuals."""
