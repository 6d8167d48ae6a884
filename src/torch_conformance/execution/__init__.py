"""Taking a cell through its stages in isolated worker processes."""
