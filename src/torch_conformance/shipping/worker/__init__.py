"""The jobs of `ship` and `verify`: saving an artifact, and running it from its files."""
