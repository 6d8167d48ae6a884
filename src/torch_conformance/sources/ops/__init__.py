"""The op suite's models: PyTorch's OpInfo entries and modules, and patterns for optimizers."""
