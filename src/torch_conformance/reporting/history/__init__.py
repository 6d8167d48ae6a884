"""The nights that a site remembers."""
