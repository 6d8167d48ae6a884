"""xfail manifests: reading them, judging results against them, and updating them."""
