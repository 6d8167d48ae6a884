"""Putting a module back as it was, since a call may update its buffers."""

import torch


class Snapshot:
    def __init__(self, module: torch.nn.Module) -> None:
        # Both kinds of update are undone: a name bound to a new value, and a write in place.
        self._bindings = [
            (table, dict(table))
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
            table.get(name) is not value
            for table, saved in self._bindings
            for name, value in saved.items()
            if isinstance(value, torch.Tensor | int | float)
        )
        return rebound or not all(same(tensor, copy) for tensor, copy in self._contents)

    def restore(self) -> None:
        for table, saved in self._bindings:
            table.clear()
            table.update(saved)
        for tensor, copy in self._contents:
            if tensor.shape != copy.shape:
                tensor.data = copy.clone()
            elif not same(tensor, copy):
                tensor.detach().copy_(copy)


def same(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Exactly equal, with NaN equal to NaN."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    return bool(((first == second) | (first.isnan() & second.isnan())).all())
