"""What the results add up to: changes, pass rates, op coverage and what to fix next."""
