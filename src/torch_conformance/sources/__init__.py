"""How a model is named and loaded."""
