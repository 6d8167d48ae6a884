"""Worker processes: starting, supervising and ending them. Knows nothing of cells."""
