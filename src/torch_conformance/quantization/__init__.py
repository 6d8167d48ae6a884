"""Narrow types: quantized graphs, their reference, and what is left of the float32 model."""
