"""Tensors with more rows than the model would have, where the spare rows must change nothing.

That holds if each function computes every row by itself, and Python never learns how many there
are. Each function is tried on a few random rows and on some of those, to see whether it does.
"""

import dis
import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Protocol, Self
from unittest import mock

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.internals import FakeTensor, really
from torch_conformance.recipes.python_code.known_values import READS, KnownValues

#: The rows of a trial, and those of them that it is repeated with.
_ALL, _SOME = 11, [9, 2, 6, 3, 4]
#: They take only the type and the device from a tensor.
_LIKE = ("new_zeros", "new_ones", "new_full", "new_empty", "new_tensor", "to", "type_as")


class SpareRowsShow(ValueError):
    """The model does something whose result the spare rows would change."""


class Group(Protocol):
    """The rows that some tensors have in common."""

    #: With the spare ones.
    count: Any

    def has_rows(self) -> bool: ...


class RowCount(torch.SymInt):
    """The number of real rows, which Python may compare with 0 or give to torch as a size."""

    def __init__(self, group: Group, factor: int = 1) -> None:
        self.group, self.factor = group, factor

    @property
    def node(self) -> Any:  # type: ignore[override]
        """Every other operation of a SymInt reads this."""
        raise SpareRowsShow("Python computes with the number of rows, which follows the data")

    def _compared(self, compare: Callable[[Any, Any], bool], other: Any) -> Any:
        if isinstance(other, RowCount) and other.group is self.group:
            return compare(self.factor, other.factor)
        if type(other) is not int or (other >= 1 and compare in (operator.eq, operator.ne)):
            return self.node
        answer = compare(self.factor, other)
        if answer != compare(2**62, other):
            return self.node
        return answer if answer == compare(0, other) or self.group.has_rows() else not answer

    def __bool__(self) -> bool:
        return self.group.has_rows()

    def __repr__(self) -> str:
        return f"{self.factor} * rows"

    def __hash__(self) -> int:
        return id(self)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _compare = getattr(operator, _name)
    setattr(RowCount, f"__{_name}__", lambda self, other, how=_compare: self._compared(how, other))


@dataclass(frozen=True)
class Along:
    group: Group
    dim: int


class Rows(KnownValues):
    """Follows the rows from each tensor in `self.rows` to what is computed from it."""

    def __init__(self) -> None:
        super().__init__()
        #: An `Along` for each tensor that has spare rows.
        self.rows = WeakIdKeyDictionary()
        self._tried: dict[tuple[Any, str], list[Any]] = {}

    def __enter__(self) -> Self:
        """An export's tensors have a `tolist` of their own, which no mode is shown."""
        own = FakeTensor.tolist

        def tolist(tensor: FakeTensor) -> Any:
            return Tensor.tolist(tensor) if tensor in self.rows else own(tensor)

        self._patch = mock.patch.object(FakeTensor, "tolist", tolist)
        self._patch.start()
        return super().__enter__()  # type: ignore[no-any-return,no-untyped-call]

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        self._patch.stop()

    def finish(self, outputs: Any) -> Any:
        if any(output in self.rows for output in tensors_in(outputs)):
            raise SpareRowsShow("the model returns rows whose number follows the data")
        return super().finish(outputs)

    def groups_in(self, tree: Any) -> list[Any]:
        found = (self._along(leaf) for leaf in _leaves(tree))
        return list(dict.fromkeys(one.group for one in found if one is not None))

    def _along(self, leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return self.rows.get(leaf)
        return leaf if isinstance(leaf, RowCount) else None

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        groups = self.groups_in((args, kwargs))
        if not groups:
            return super().call(name, func, args, kwargs)
        if len(groups) > 1:
            raise SpareRowsShow(f"{name} combines rows that were chosen in different ways")
        (group,) = groups
        if name == "__len__" and self.rows[args[0]].dim == 0:
            if not _is_tested_for_zero(caller()):
                raise SpareRowsShow("Python takes the len() of rows, which follows the data")
            return int(group.has_rows())
        if name in READS:
            raise SpareRowsShow(f"Python reads the values of chosen rows with {name}")
        outcomes = self._outcomes(name, func, (args, kwargs))
        args, kwargs = _mapped(lambda x: _as_size(x, group.count), (args, kwargs))
        results = super().call(name, func, args, kwargs)
        supply = iter(outcomes)

        def marked(result: Any) -> Any:
            outcome = next(supply)
            if outcome is not None and not isinstance(result, Tensor | int | torch.SymInt):
                raise SpareRowsShow(f"{name} depends on the number of rows")
            if isinstance(outcome, tuple) and result.dim() == outcome[1]:
                self.rows[result] = Along(group, outcome[0])
            elif isinstance(outcome, tuple):
                raise SpareRowsShow(f"{name} depends on the number of rows")
            return RowCount(group, outcome) if isinstance(outcome, int) else result

        return _mapped(marked, results)

    def _outcomes(self, name: str, func: Any, arguments: Any) -> list[Any]:
        """For each result: its dimension of rows and its rank, or a multiple of their number."""
        with really():

            def outline(x: Any) -> Any:
                if not isinstance(x, Tensor):
                    return x
                return x.shape, x.dtype, x in self.rows and self.rows[x].dim

            key = (name, f"{getattr(func, '__self__', func)} {_mapped(outline, arguments)}")
            if key not in self._tried:
                try:
                    self._tried[key] = self._try(name, func, arguments, integers=2)
                except (IndexError, RuntimeError):
                    # An index of 1 is too large for a dimension of one.
                    self._tried[key] = self._try(name, func, arguments, integers=1)
        return self._tried[key]

    def _try(self, name: str, func: Any, arguments: Any, integers: int) -> list[Any]:
        generator = torch.Generator().manual_seed(0)
        drawn: dict[int, Tensor] = {}
        for x in tensors_of(arguments):
            shape = [_example_size(size) for size in x.shape]
            if x in self.rows:
                shape[self.rows[x].dim] = _ALL
            is_float = x.is_floating_point() or x.is_complex()
            values = torch.rand(shape, generator=generator)
            drawn[id(x)] = (values + 0.5 if is_float else (values * integers).floor()).to(x.dtype)

        def results_for(rows: Sequence[int]) -> list[Any]:
            def stand_in(x: Any) -> Any:
                if isinstance(x, Tensor) and x in self.rows:
                    return drawn[id(x)].index_select(self.rows[x].dim, torch.tensor(rows))
                if isinstance(x, Tensor):
                    return drawn[id(x)].clone()
                return _example_size(_as_size(x, len(rows)))

            args, kwargs = _mapped(stand_in, arguments)
            results = _leaves(func(*args, **kwargs))
            # The result of an assignment is its target.
            return [*results, args[0]] if name == "__setitem__" else results

        pairs = zip(results_for(range(_ALL)), results_for(_SOME), strict=False)
        return [_outcome(name, whole, part) for whole, part in pairs]


def _outcome(name: str, whole: Any, part: Any) -> tuple[int, int] | int | None:
    if not isinstance(whole, Tensor):
        if whole == part:
            return None
        if isinstance(whole, int) and whole % _ALL == 0 and whole * len(_SOME) == part * _ALL:
            return whole // _ALL
    elif whole.shape == part.shape:
        if name in _LIKE:
            return None
    elif whole.dim() == part.dim():
        dim = next(at for at, size in enumerate(whole.shape) if size != part.shape[at])
        kept = whole.index_select(dim, torch.tensor(_SOME)) if whole.shape[dim] == _ALL else whole
        slack = 1e-2 if whole.element_size() == 2 else 1e-4
        if kept.shape == part.shape and (
            "empty" in name or torch.allclose(kept.cpu(), part.cpu(), slack, slack, equal_nan=True)
        ):
            return dim, whole.dim()
    raise SpareRowsShow(f"{name} mixes rows whose number follows the data")


def _is_size(tree: Any) -> bool:
    return isinstance(tree, torch.Size | slice)


def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """As torch's `tree_map`, and inside shapes and slices too."""

    def apply(leaf: Any) -> Any:
        if isinstance(leaf, slice):
            return slice(*map(function, (leaf.start, leaf.stop, leaf.step)))
        return torch.Size(map(function, leaf)) if isinstance(leaf, torch.Size) else function(leaf)

    return pytree.tree_map(apply, tree, is_leaf=_is_size)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []

    def note(leaf: Any) -> Any:
        found.append(leaf)
        return leaf

    _mapped(note, tree)
    return found


def _as_size(value: Any, count: Any) -> Any:
    return value.factor * count if isinstance(value, RowCount) else value


def _example_size(size: Any) -> Any:
    """To ask a dynamic size for its number would fix it."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


def caller() -> FrameType:
    """The model's own code that is running."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") in (__package__, "torch"):
        frame = frame.f_back
    assert frame is not None
    return frame


def _is_tested_for_zero(frame: FrameType) -> bool:
    """`len()` gives a plain int, so only the code after it shows what becomes of that."""
    following = (one for one in dis.get_instructions(frame.f_code) if one.offset > frame.f_lasti)
    first = next(one for one in following if one.opname != "CALL")
    if first.opname.startswith(("POP_JUMP", "TO_BOOL", "UNARY_NOT")):
        return True
    is_zero = first.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and first.argval == 0
    return is_zero and next(following).opname == "COMPARE_OP"
