"""Execution, diagnosis, repair and the cache together: how every command runs a cell."""
