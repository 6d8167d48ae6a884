"""Exporters turn a module into an artifact. `api` holds the contract."""
