"""A run on disk: writing, finding and reading it."""
