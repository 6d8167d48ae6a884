"""Exporters, backends and recipes, found through entry points. Ours register like anyone's."""

import functools
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.exporter import Exporter
from torch_conformance.contracts.narrowing import LayerRecipe
from torch_conformance.contracts.recipe import Recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core.errors import InputError, unknown_name


@functools.cache
def entries(kind: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in _points(kind)}


@functools.cache
def _points(kind: str) -> list[EntryPoint]:
    return list(entry_points(group=f"torch_conformance.{kind}s"))


def broken(kind: str) -> dict[str, str]:
    """Why each plugin of this kind that cannot be imported cannot."""
    return {
        name: str(why) for name in entries(kind) if isinstance(why := _try(kind, name), InputError)
    }


def working(kind: str) -> list[str]:
    """The other names. A broken plugin must stop only those who ask for it."""
    return [name for name in entries(kind) if not isinstance(_try(kind, name), InputError)]


def exporter_class(name: str) -> type[Exporter]:
    found: type[Exporter] = _load("exporter", name)
    return found


def backend_class(name: str) -> type[Backend]:
    found: type[Backend] = _load("backend", name)
    return found


@functools.cache
def recipes() -> dict[str, Recipe]:
    """An entry point names one Recipe or a sequence of them."""
    found: dict[str, Recipe] = {}
    for name in working("recipe"):
        loaded = _load("recipe", name)
        for recipe in [loaded] if isinstance(loaded, Recipe) else loaded:
            found[recipe.name] = recipe
    return found


def find_recipe(name: str) -> Recipe | None:
    """An installed recipe, whose name may end in a layer or an op: `decompose.aten.einsum`."""
    family, _, op = name.partition(".")
    found = recipes().get(name) or recipes().get(family)
    if isinstance(found, LayerRecipe):
        return found.for_layer(op) if op else None
    if isinstance(found, Rewrite) and found.takes_op:
        return found.for_op(op) if op.count(".") == 1 else None
    return found if found and found.name == name else None


def _load(kind: str, name: str) -> Any:
    if name not in entries(kind):
        raise InputError(unknown_name(kind, name, entries(kind)))
    if isinstance(loaded := _try(kind, name), InputError):
        raise loaded
    return loaded


@functools.cache
def _try(kind: str, name: str) -> Any:
    point = entries(kind)[name]
    if len(values := {one.value for one in _points(kind) if one.name == name}) > 1:
        return InputError(
            f"the {kind} '{name}' is registered twice, as {' and '.join(sorted(values))}. "
            "Remove one of the packages, or rename its entry point."
        )
    try:
        return point.load()
    except (Exception, SystemExit) as error:
        return InputError(
            f"the {kind} '{name}' is registered as {point.value}, which cannot be imported: "
            f"{type(error).__name__}: {error}. Reinstall or remove the package that provides it."
        )
