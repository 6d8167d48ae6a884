"""Backends convert, compile, load and run an artifact. `api` holds the contract."""
