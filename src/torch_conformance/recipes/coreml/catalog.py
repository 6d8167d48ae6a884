"""The recipes for Core ML. docs/coreml.md lists them."""

from torch_conformance.recipes.api import Recipe

RECIPES: tuple[Recipe, ...] = ()
