"""transformers models that generate: their caches, their steps, and the script that makes them."""
