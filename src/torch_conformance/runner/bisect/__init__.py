"""Finding the release of a package at which a cell's outcome changes."""
