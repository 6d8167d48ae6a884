"""A suite's matrix and manifests: which cells there are, and what is expected of them."""
