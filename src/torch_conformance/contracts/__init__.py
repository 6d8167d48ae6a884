"""What a backend, an exporter, a recipe and a model must offer, and what they are given."""
