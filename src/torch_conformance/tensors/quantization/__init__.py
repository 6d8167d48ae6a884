"""The two questions about a quantized model: is the backend right, and what was lost."""
