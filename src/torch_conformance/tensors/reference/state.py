"""Putting a module back as it was, since a call may update its buffers."""

from typing import Any

import torch

from torch_conformance.tensors.comparison.tensors import same


class Snapshot:
    def __init__(self, module: torch.nn.Module) -> None:
        # Both kinds of update are undone: a name bound to a new value, and a write in place.
        self._bindings: list[tuple[Any, dict[str, Any]]] = [
            (table, dict(table.items()))
            for part in module.modules()
            for table in (vars(part), part._buffers)
        ]
        self._contents = [
            (value, value.detach().clone())
            for _, saved in self._bindings
            for value in saved.values()
            if isinstance(value, torch.Tensor)
        ]

    def changed(self) -> bool:
        rebound = any(
            _is_other_state(value, saved.get(name))
            for table, saved in self._bindings
            for name, value in table.items()
        )
        return rebound or not all(same(tensor, copy) for tensor, copy in self._contents)

    def restore(self) -> None:
        # Key by key: a scripted module's table is no dict, and can do little else.
        for table, saved in self._bindings:
            now = dict(table.items())
            for name in now.keys() - saved.keys():
                del table[name]
            for name, value in saved.items():
                if name not in now or now[name] is not value:
                    table[name] = value
        for tensor, copy in self._contents:
            if tensor.shape != copy.shape:
                tensor.data = copy.clone()
            elif not same(tensor, copy):
                tensor.detach().copy_(copy)


def _is_other_state(now: object, before: object) -> bool:
    if isinstance(now, torch.Tensor) and isinstance(before, torch.Tensor):
        return now is not before and not same(now, before)
    return now is not before and isinstance(now, torch.Tensor | tuple | int | float)
