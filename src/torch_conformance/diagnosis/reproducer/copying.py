"""Carrying the part of a user's code that an object needs into a script of its own."""

import ast
import contextlib
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any
from unittest import mock

import torch


def copy_classes(value: Any, save: Callable[[Any], bytes]) -> tuple[str, bytes]:
    """The source of what `value` needs, and `value` saved so that it finds that in `__main__`."""
    own = _own_definitions(value)
    source = source_of(*own)
    with contextlib.ExitStack() as patches:
        for definition in own:
            main, name = sys.modules["__main__"], definition.__name__
            patches.enter_context(mock.patch.object(main, name, definition, create=True))
            patches.callback(setattr, definition, "__module__", definition.__module__)
            definition.__module__ = "__main__"
        return f"{source}\n", save(value)


def source_of(*definitions: Any) -> str:
    """The source of these classes and functions, after all that they need from the user's files."""
    statements: dict[str, None] = {}
    seen: set[tuple[str, str]] = set()
    for definition in definitions:
        _collect(sys.modules[definition.__module__], definition.__name__, statements, seen)
    return "\n\n\n".join(statements)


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


def _collect(
    module: ModuleType, name: str, statements: dict[str, None], seen: set[tuple[str, str]]
) -> None:
    """Add the top-level statements that bind `name`, after those that they read."""
    if (module.__name__, name) in seen:
        return
    seen.add((module.__name__, name))
    for statement in ast.parse(inspect.getsource(module)).body:
        if name not in _bound_by(statement):
            continue
        origin = sys.modules.get(getattr(vars(module).get(name), "__module__", None) or "")
        if isinstance(statement, ast.ImportFrom) and origin and _is_own(origin):
            _collect(origin, name, statements, seen)
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                _collect(module, node.id, statements, seen)
        statements[ast.unparse(statement)] = None


def _bound_by(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        yield statement.name
        # Such as `@my_op.register_fake`, which completes `my_op`.
        for decorator in statement.decorator_list:
            if isinstance(decorator, ast.Attribute) and isinstance(decorator.value, ast.Name):
                yield decorator.value.id
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from ((alias.asname or alias.name).partition(".")[0] for alias in statement.names)
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        yield from (node.id for node in names if isinstance(node.ctx, ast.Store))
