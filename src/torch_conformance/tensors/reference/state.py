"""Putting a module back as it was: a call may update buffers, attributes, lists or hooks."""

import contextlib
import functools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy
import torch

from torch_conformance.tensors.comparison.tensors import same

#: Copying every weight would double the memory, and a call hardly ever writes to a large one.
MAX_COPIED_PARAMETER = 1 << 16
#: How many objects deep state is looked for, as in a cache that holds layers that hold tensors.
MAX_DEPTH = 3
_ABSENT = object()
#: The name of a piece of state that has changed, and what changes it back.
Change = tuple[str, Callable[[], None]]


class Snapshot:
    """Everything that a module holds, at one moment."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._tables: list[tuple[str, Any, dict[Any, Any]]] = []
        self._collections: list[tuple[str, Any, list[Any]]] = []
        self._tensors: list[tuple[str, torch.Tensor, torch.Tensor]] = []
        self._seen: set[int] = set()
        for path, part in module.named_modules():
            # A scripted module's table of buffers is no dict.
            self._save_table(path, part._buffers, MAX_DEPTH)
            self._save_table(path, vars(part), MAX_DEPTH)
        self._versions = self._version()

    def _save_table(self, name: str, table: Any, depth: int) -> None:
        self._seen.add(id(table))
        self._tables.append((name, table, saved := dict(table.items())))
        for key, value in saved.items():
            self._save(name if key == "_parameters" else _joined(name, key), value, depth)

    def _save(self, name: str, value: Any, depth: int) -> None:
        if isinstance(value, str | int | float | None) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, torch.Tensor):
            if not isinstance(value, torch.nn.Parameter) or value.numel() <= MAX_COPIED_PARAMETER:
                self._tensors.append((name, value, value.detach().clone()))
        elif isinstance(value, numpy.ndarray):
            with contextlib.suppress(TypeError, ValueError):
                if value.flags.writeable and value.size <= MAX_COPIED_PARAMETER:
                    shared = torch.from_numpy(value)
                    self._tensors.append((name, shared, shared.clone()))
        elif isinstance(value, dict):
            self._save_table(name, value, depth)
        elif isinstance(value, list | deque | set | tuple):
            if not isinstance(value, tuple):
                self._collections.append((name, value, list(value)))
            for item in value:
                self._save(name, item, depth)
        elif depth and _is_own_object(value):
            self._save_table(name, vars(value), depth - 1)

    def changed(self) -> bool:
        return bool(self.changes())

    def changes(self) -> list[Change]:
        """The values that a later call may read. A new hook, or an equal value, is none."""
        return [(name, undo) for name, matters, undo in self._differences() if matters]

    def restore(self) -> tuple[bool, bool]:
        """Says whether any of the `changes` was undone, and whether anything was written at all."""
        written = self._version() != self._versions
        differences = list(self._differences())
        for _, _, undo in differences:
            undo()
        self._versions = self._version()
        return any(matters for _, matters, _ in differences), written or bool(differences)

    def tensors(self) -> list[tuple[str, torch.Tensor]]:
        return [(name, tensor) for name, tensor, _ in self._tensors]

    def attributes(self) -> Iterator[tuple[str, Any, Any]]:
        """The name of each value, the table that holds it, and its key there."""
        for name, table, saved in self._tables:
            yield from ((_joined(name, key), table, key) for key in saved)

    def _version(self) -> int:
        return sum(one._version for _, one, _ in self._tensors if not one.is_inference())

    def _differences(self) -> Iterator[tuple[str, bool, Callable[[], None]]]:
        for name, table, saved in self._tables:
            if not saved and not len(table):
                continue
            # Nearly every table is as it was, and this look is the quickest.
            alike = type(table) is dict and table.keys() == saved.keys()
            if alike and all(map(operator.is_, table.values(), saved.values())):
                continue
            now = dict(table.items())
            for key in saved | now:
                value, before = now.get(key, _ABSENT), saved.get(key, _ABSENT)
                if value is not before:
                    undo = functools.partial(_bind, table, key, before)
                    yield _joined(name, key), _differs(value, before), undo
        for name, collection, items in self._collections:
            if list(map(id, collection)) != list(map(id, items)):
                undo = functools.partial(_refill, collection, items)
                yield name, _differs(list(collection), items), undo
        for name, tensor, copy in self._tensors:
            if not same(tensor, copy):
                yield name, True, functools.partial(_overwrite, tensor, copy)


def _joined(name: str, key: object) -> str:
    return f"{name}.{key}" if name else str(key)


def _is_own_object(value: Any) -> bool:
    """Not a function, a layer, or a part of torch or Python such as a logger."""
    package = type(value).__module__.partition(".")[0]
    foreign = package == "torch" or package in sys.stdlib_module_names
    plain = isinstance(getattr(value, "__dict__", None), dict) and not isinstance(
        value, torch.nn.Module
    )
    return isinstance(value, SimpleNamespace) or (plain and not foreign)


def _differs(now: Any, before: Any) -> bool:
    if isinstance(now, torch.Tensor) and isinstance(before, torch.Tensor):
        return not same(now, before)
    if isinstance(now, tuple | list) and isinstance(before, tuple | list):
        return len(now) != len(before) or any(map(_differs, now, before))
    if isinstance(now, str | int | float) and type(now) is type(before):
        return bool(now != before)
    return now is not before and not callable(now)


def _bind(table: Any, key: Any, value: Any) -> None:
    if value is not _ABSENT:
        table[key] = value
    elif key in table:
        del table[key]


def _refill(collection: Any, items: list[Any]) -> None:
    collection.clear()
    (collection.update if isinstance(collection, set) else collection.extend)(items)


def _overwrite(tensor: torch.Tensor, copy: torch.Tensor) -> None:
    if (tensor.shape, tensor.dtype) == (copy.shape, copy.dtype):
        tensor.detach().copy_(copy)
    else:
        tensor.data = copy.clone()
