"""Applying rewrites to an ExportedProgram."""

from torch_conformance.recipes.rewriting.rewriter import rewrite

__all__ = ["rewrite"]
