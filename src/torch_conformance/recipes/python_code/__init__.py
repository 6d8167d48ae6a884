"""Recipes for Python code that stops an export. They change what it calls, not the code itself."""
