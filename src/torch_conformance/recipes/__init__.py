"""The built-in recipes. `catalog.py` lists them all."""
