"""Recipes are named workarounds that keep a model's meaning. `api` holds the contract."""
