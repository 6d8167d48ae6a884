"""The built-in backends: a file or folder each, with the recipes that only it needs."""
