"""Carrying the part of a user's code that an object needs into a script of its own."""

import contextlib
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Callable
from types import ModuleType
from typing import Any
from unittest import mock

import torch

from torch_conformance.contracts.standalone import Linker


def copy_classes(value: Any, save: Callable[[Any], bytes]) -> tuple[str, bytes]:
    """The source of what `value` needs, and `value` saved so that it finds that in `__main__`."""
    own = _own_definitions(value)
    source = copy_definitions(*own)
    with contextlib.ExitStack() as patches:
        for definition in own:
            main, name = sys.modules["__main__"], definition.__name__
            patches.enter_context(mock.patch.object(main, name, definition, create=True))
            patches.callback(setattr, definition, "__module__", definition.__module__)
            definition.__module__ = "__main__"
        return f"{source}\n", save(value)


def copy_definitions(*definitions: Any) -> str:
    """The source of these classes and functions, after all that they need from the user's files."""
    linker = Linker(lambda name: _is_own(sys.modules.get(name)))
    for definition in definitions:
        linker.need(definition.__module__, definition.__name__)
    return linker.source()


def _is_own(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    return bool(
        file and "-packages" not in file and not file.startswith(sysconfig.get_path("stdlib"))
    )


def _own_definitions(value: Any) -> list[Any]:
    found: dict[Any, None] = {}

    class Finder(pickle.Pickler):
        def persistent_id(self, one: Any) -> int | None:
            defines = inspect.isclass(one) or inspect.isfunction(one)
            if defines and _is_own(sys.modules.get(one.__module__)):
                found[one] = None
            return 0 if defines or isinstance(one, torch.Tensor) else None

    Finder(mock.Mock()).dump(value)
    return list(found)
