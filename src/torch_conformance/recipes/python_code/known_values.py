"""Letting Python read the values of tensors that do not depend on the model's inputs."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.internals import FakeTensor, really, version_of

READS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"}
READS |= {"__bool__", "__int__", "__float__", "__index__", "__format__", "__contains__"}
#: They take sizes and places, for which a tensor may stand.
TAKE_SIZES = {
    *("zeros", "ones", "full", "empty", "arange", "linspace", "eye", "new_zeros", "new_ones"),
    *("new_full", "view", "reshape", "expand", "repeat", "unflatten", "narrow", "split", "chunk"),
    *("topk", "roll", "pad", "interpolate", "repeat_interleave", "__getitem__", "__setitem__"),
}
_IN_PLACE = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__ifloordiv__"}
_IN_PLACE |= {"__imod__", "__ipow__", "__iand__", "__ior__", "__ixor__", "__set__"}
#: Parts of the names of the functions whose result is random or uninitialised.
_DRAW = {"rand", "empty", "normal", "bernoulli", "multinomial", "poisson", "gumbel", "dropout"}
_DRAW |= {"binomial", "gamma", "dirichlet", "rrelu"}
#: A module, and the name under which it holds a tensor.
Slot = tuple[nn.Module, str]


def around_forward(
    module: nn.Module, context: Callable[[], contextlib.AbstractContextManager[Any]]
) -> None:
    """Run each call of `module` in a new context. `KnownValues` get to `finish` it."""
    forward = module.forward

    @functools.wraps(forward)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        with context() as entered:
            outputs = forward(*args, **kwargs)
        return entered.finish(outputs) if isinstance(entered, KnownValues) else outputs

    module.forward = wrapped


def held_tensors(module: nn.Module, *, parameters: bool) -> dict[Slot, Tensor]:
    return {
        (part, name): value
        for part in module.modules()
        for table in (vars(part), part._buffers, part._parameters if parameters else {})
        for name, value in table.items()
        if isinstance(value, Tensor)
    }


@dataclass(frozen=True)
class Known:
    value: Tensor
    #: Of the tensor that it stands beside. It rises with a write through any view of that tensor.
    version: int
    #: The module's tensors that it was computed from.
    origins: frozenset[Slot] = frozenset()


class KnownValues(TorchFunctionMode):
    """Computes a real value beside each tensor that follows from known ones alone.

    While a model is exported its tensors have no values, so `int(tensor)` has no answer.
    """

    def __init__(self, constants: dict[Slot, Tensor] | None = None) -> None:
        super().__init__()
        self.known = WeakIdKeyDictionary()
        self._held = {slot: getattr(*slot) for slot in constants or {}}
        for slot, real in (constants or {}).items():
            now = self._held[slot]
            value = real if isinstance(now, FakeTensor) else now
            self.known[now] = Known(value, version_of(now), frozenset([slot]))
        self._storage = {slot: _storage(self.known[now]) for slot, now in self._held.items()}
        self._read: set[Slot] = set()
        self._written: set[Slot] = set()

    def finish(self, outputs: Any) -> Any:
        """What the call is to return. It raises if the call did something that cannot be kept."""
        self._forget_stale(list(self._held.values()))
        rebound = {slot for slot, before in self._held.items() if getattr(*slot) is not before}
        if changing := self._read & (self._written | rebound):
            names = ", ".join(sorted(name for _, name in changing))
            raise ValueError(f"Python reads {names}, which is no constant: the model changes it")
        return outputs

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.call(getattr(func, "__name__", ""), func, args, kwargs or {})

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self._forget_stale(tensors_of((args, kwargs)))
        if name in TAKE_SIZES:
            args, kwargs = with_sizes(name, args, kwargs, self._as_size)
        operands = tensors_of((args, kwargs))
        all_known = all(one in self.known for one in operands)
        origins = frozenset().union(*(self.known[x].origins for x in operands if x in self.known))
        if name in READS and all_known:
            self._read |= origins
            return self._compute(func, args, kwargs)
        results = func(*args, **kwargs)
        in_place = name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))
        if in_place or kwargs.get("inplace") or kwargs.get("out") is not None:
            self._forget(tensors_of(kwargs.get("out")) or operands[:1])
        elif all_known and tensors_of(results) and _repeats(name, args, kwargs):
            values = self._compute(func, args, kwargs)
            for result, value in zip(tensors_of(results), tensors_of(values), strict=True):
                self.known[result] = Known(value, version_of(result), origins)
        return results

    def _compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = pytree.tree_map_only(Tensor, lambda x: self.known[x].value, (args, kwargs))
        with really():
            return func(*args, **kwargs)

    def _forget_stale(self, tensors: list[Tensor]) -> None:
        known = (one for one in tensors if one in self.known)
        self._forget([one for one in known if version_of(one) != self.known[one].version])

    def _forget(self, written: list[Tensor]) -> None:
        """A write is seen through every view of its target."""
        storages = {_storage(self.known[one]) for one in written if one in self.known}
        self._written |= {slot for slot, storage in self._storage.items() if storage in storages}
        for tensor, known in list(self.known.items()) if storages else ():
            if _storage(known) in storages:
                del self.known[tensor]

    def _as_size(self, one: Tensor) -> Any:
        if one not in self.known:
            return one
        self._read |= self.known[one].origins
        return self._compute(int, (one,), {})


def with_sizes(
    name: str, args: Any, kwargs: dict[str, Any], read: Callable[[Tensor], Any]
) -> tuple[Any, Any]:
    """The arguments of one of `TAKE_SIZES`, with `read` applied to each tensor that is a size."""

    def number(one: Any, *, in_slice: bool = False) -> Any:
        if isinstance(one, slice):
            return slice(*(number(end, in_slice=True) for end in (one.start, one.stop, one.step)))
        if not isinstance(one, Tensor) or (one.dim() and not in_slice):
            return one
        return one if one.is_floating_point() or one.dtype == torch.bool else read(one)

    is_factory = name in ("zeros", "ones", "full", "empty", "arange", "linspace", "eye")
    # The value of an assignment is no size.
    start, end = 0 if is_factory else 1, 2 if name == "__setitem__" else len(args)
    sizes, kwargs = pytree.tree_map(number, (args[start:end], kwargs))
    return (*args[:start], *sizes, *args[end:]), kwargs


def _storage(known: Known) -> int:
    with really():
        return int(known.value.untyped_storage().data_ptr())


def _repeats(name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the same operands give the same result on every call."""
    leaves = pytree.tree_leaves((args, kwargs))
    leaves += [end for one in leaves if isinstance(one, slice) for end in (one.start, one.stop)]
    varying = (torch.SymInt, torch.SymFloat, torch.SymBool, torch.Generator)
    hidden = any(isinstance(one, slice) and tensors_of([one.start, one.stop]) for one in leaves)
    drawn = any(word in name for word in _DRAW)
    return not (drawn or hidden or any(isinstance(one, varying) for one in leaves))


def constants_as_numbers(module: nn.Module) -> None:
    """Let `int(self.size)`, `if self.flag:` and the like read weights and buffers in an export."""
    constants = held_tensors(module, parameters=True)
    around_forward(module, lambda: KnownValues(constants))
