"""Finding the ops behind an error or a crash."""
