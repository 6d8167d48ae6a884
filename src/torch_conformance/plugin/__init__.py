"""The pytest plugin. A suite's conftest.py loads it; it touches no other pytest run."""

from torch_conformance.plugin.hooks import pytest_addoption, pytest_configure

__all__ = ["pytest_addoption", "pytest_configure"]
