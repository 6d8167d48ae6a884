"""Sending parts of a model down a cell's route, to see which of them fail."""
