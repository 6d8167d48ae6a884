"""Runs on disk: writing, finding, reading and merging them."""
