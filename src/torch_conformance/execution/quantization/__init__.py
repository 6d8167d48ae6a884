"""Quantizing a cell's artifact, and judging what the backend makes of it."""
