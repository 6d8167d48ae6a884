"""What TorchScript's tracer makes of a model, and what it loses on the way."""
