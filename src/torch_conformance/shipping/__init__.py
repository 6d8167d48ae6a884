"""`ship` and `verify`: from a model to the file that is deployed, and back."""
