"""Cutting a failed cell down, and writing it as a script and a bug report."""
