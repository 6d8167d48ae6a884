"""Finding the ops behind wrong outputs."""
