"""Evaluates a converted MIL program without Core ML."""
