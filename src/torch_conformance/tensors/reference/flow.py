"""Following the data through an eager call: which inputs and which state each tensor comes from."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import torch

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.tensors.reference.observation import lookups, name_of
from torch_conformance.tensors.reference.places import Place, place_of
from torch_conformance.tensors.reference.undefined import named_arguments

Origins: TypeAlias = frozenset[Hashable]
#: They take nothing but a shape from their first operand.
_SHAPE_ALONE = {"copy", "fill", "zero"} | {
    name for kind in ("empty", "full", "ones", "zeros") for name in (f"{kind}_like", f"new_{kind}")
}
_DIVISIONS = {"remainder", "fmod", "div", "floor_divide", "rshift", "bitwise_right_shift"}


@dataclass(frozen=True)
class Lookup:
    """An op that takes rows of a table by their numbers."""

    indices: torch.Tensor
    rows: int
    origins: Origins


class Flow:
    """A `Handler` that changes nothing. It keeps origins by storage, so that views share them."""

    def __init__(self, root: torch.nn.Module | None = None) -> None:
        """With the `root` module, it also notes the op that wrote each tensor last."""
        self._root = root
        self._origins: WeakKeyDictionary[Any, Origins] = WeakKeyDictionary()
        self._writers: WeakKeyDictionary[Any, Place] = WeakKeyDictionary()
        self.lookups: list[Lookup] = []
        #: The origins of the values that Python has read, as for a branch.
        self.read: set[Hashable] = set()
        #: And of the integers that are taken apart, as a hash or a timestamp is.
        self.divided: set[Hashable] = set()

    def mark(self, tensor: torch.Tensor, origin: Hashable) -> None:
        self._origins[_storage(tensor)] = self.of(tensor) | {origin}

    def of(self, *tensors: torch.Tensor) -> Origins:
        return frozenset().union(*(self._origins.get(_storage(one), ()) for one in tensors))

    def writer(self, tensor: torch.Tensor) -> Place | None:
        return self._writers.get(_storage(tensor))

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = name_of(op)
        for indices, rows in lookups(name, args):
            self.lookups.append(Lookup(indices, rows, self.of(indices)))
        result = op(*args, **kwargs)
        if op.is_view:
            return result
        origins = self.of(*tensors_in((args[1:] if name in _SHAPE_ALONE else args, kwargs)))
        if isinstance(result, bool | int | float | complex):
            self.read |= origins
        elif name in _DIVISIONS and not result.is_floating_point():
            self.divided |= self.of(*tensors_in(args[:1]))
        given = named_arguments(op, args, kwargs) if op._schema.is_mutable else {}
        written = [
            given[one.name]
            for one in op._schema.arguments
            if one.alias_info and one.alias_info.is_write
        ]
        for tensor in tensors_in((result, written)):
            storage = _storage(tensor)
            in_part = tensor.layout == torch.strided and tensor.nbytes < storage.nbytes()
            self._origins[storage] = origins | self.of(tensor) if in_part else origins
            if self._root is not None and origins:
                self._writers[storage] = place_of(op, self._root)
        return result


def _storage(tensor: torch.Tensor) -> Any:
    return tensor.untyped_storage() if tensor.layout == torch.strided else torch.Tensor
