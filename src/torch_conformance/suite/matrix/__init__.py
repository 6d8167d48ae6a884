"""matrix.yaml: reading it, and crossing it into cells."""
