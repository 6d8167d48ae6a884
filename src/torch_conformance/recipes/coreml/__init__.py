"""Workarounds for coremltools."""
