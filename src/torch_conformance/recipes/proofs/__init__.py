"""Proving for one program what a recipe assumes."""
