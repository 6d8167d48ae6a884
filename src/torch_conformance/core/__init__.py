"""Vocabulary, errors, the host, YAML, the table of axes and the result record."""
