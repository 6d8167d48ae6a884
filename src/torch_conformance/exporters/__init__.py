"""The built-in exporters, which turn a module into an artifact."""
