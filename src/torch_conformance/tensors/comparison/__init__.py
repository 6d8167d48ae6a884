"""Deciding whether a backend computed what eager PyTorch does."""
