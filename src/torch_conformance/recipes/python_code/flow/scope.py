"""The values of a replay. Where a size follows the data, the real entries come before padding."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import sympy
import torch
from sympy import oo
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.recipes.forms.tools import call, filled
from torch_conformance.recipes.internals import FakeTensor, is_exporting, sympy_functions
from torch_conformance.recipes.python_code.flow import numbers
from torch_conformance.recipes.python_code.flow.numbers import follows_data
from torch_conformance.recipes.python_code.flow.program import (
    CannotFollow,
    Expr,
    Place,
    Step,
    Var,
    mapped,
    symbols_in,
)

#: A size with no bound of its own gets this many times the example's, and no less than the least.
HEADROOM, LEAST_BOUND = 4, 64


def shape_of(x: Tensor) -> list[Any]:
    """Under TorchScript's tracer, sizes are tensors."""
    return [int(size) if isinstance(size, Tensor) else size for size in x.shape]


def fitted(x: Tensor, dim: int, room: Any) -> Tensor:
    """Cut off, or padded with anything."""
    size = shape_of(x)[dim]
    if statically_known_true(size == room):
        return x
    if isinstance(size, int) and isinstance(room, int):
        return x.narrow(dim, 0, room) if room < size else filled(x, dim, 0, room - size)
    x = x if statically_known_true(size > 0) else filled(x, dim, 0, 1)
    return x.index_select(dim, torch.arange(room, device=x.device).clamp(max=x.shape[dim] - 1))


@dataclass
class Scope:
    #: Whether the backend takes sizes that follow the data, `torch.cond` and loops.
    is_dynamic: bool
    device: torch.device
    ends: dict[sympy.Symbol, numbers.Ends]
    #: The bounds that were chosen from the example, which every later replay keeps to.
    bounds: dict[sympy.Symbol, int]
    precise: set[sympy.Symbol]
    #: Why a call may be refused.
    reasons: dict[str, None] = field(default_factory=dict)
    #: For each side of a branch, whether the call takes it.
    sides: dict[Any, Tensor | None] = field(default_factory=dict)
    values: dict[str, tuple[Tensor, tuple[Expr, ...]]] = field(default_factory=dict)
    sizes: dict[sympy.Symbol, Any] = field(default_factory=dict)
    #: The sizes that a check has shown to be the same, and that get the same room.
    equal: dict[Expr, Sequence[Expr]] = field(default_factory=dict)
    #: Whether every check so far holds. None if there was none.
    valid: Tensor | None = None
    #: Where the results may be thrown away, whether they are not. The operands may be anything.
    taken: Tensor | None = None
    #: On a side of a branch on a size, which is also run at sizes that it was not written for.
    is_resized: bool = False
    place: Place = field(default_factory=Place)
    _numbers: dict[Expr, Tensor] = field(default_factory=dict)
    _rooms: dict[Expr, Any] = field(default_factory=dict)

    def inner(self, taken: Tensor | None = None) -> Self:
        if self.taken is not None:
            taken = self.taken if taken is None else torch.logical_and(self.taken, taken)
        copies = {
            name: dict(getattr(self, name))
            for name in ("ends", "equal", "values", "sizes", "_numbers", "_rooms")
        }
        return replace(self, **copies, valid=None, taken=taken)  # type: ignore[arg-type]

    def apart(self) -> Self:
        """For a graph of its own, which must be handed all that it reads."""
        return replace(self.inner(), values={}, sizes={}, _numbers={}, _rooms={}, taken=None)

    def set(self, var: Var, value: Tensor) -> None:
        if var.name in self.values:
            self._numbers.clear()
        self.values[var.name] = (value, var.shape)

    def get(self, var: Var) -> Tensor:
        value, shape = self.values[var.name]
        if shape != var.shape or follows_data(var):
            return self.fit(value, var.shape)
        return value

    def fit(self, x: Tensor, shape: Sequence[Expr]) -> Tensor:
        for dim, size in enumerate(shape):
            x = fitted(x, dim, self.room(size))
        return x

    def number(self, expr: Expr) -> Tensor:
        if (key := (expr, type(expr))) not in self._numbers:
            self._numbers[key] = numbers.as_tensor(
                expr, self._value_of, self.sizes, self.ends, self.device, self.precise
            )
            value = self._numbers[key]
            if value.is_floating_point() and sympy.sympify(expr).has(sympy_functions.FloatPow):
                self.require(value.abs() < math.inf, f"a number at {self.place} is beyond float32")
        return self._numbers[key]

    def _value_of(self, symbol: sympy.Symbol) -> Tensor:
        return self.values[symbol.name][0]

    def require(self, holds: Tensor | None, reason: str | None = None) -> None:
        if holds is not None:
            self.reasons.update({reason: None} if reason else {})
            self.valid = holds if self.valid is None else torch.logical_and(self.valid, holds)

    def take_for_true(
        self, condition: Expr, answer: bool = True, *, is_check: bool = False
    ) -> None:
        """After `assert n <= 100`, and under `if n <= 100`, that is all the room that n needs."""
        if isinstance(condition, sympy.Not):
            condition, answer = condition.args[0], not answer
        if answer and isinstance(condition, sympy.Eq) and all(map(follows_data, condition.args)):
            self.equal[condition.lhs] = self.equal[condition.rhs] = condition.args
            self._rooms.clear()
        parts = numbers.as_range(condition) if isinstance(condition, sympy.Basic) else None
        if parts and parts[0].is_Symbol and follows_data(symbol := parts[0]):
            before = numbers.ends_of(symbol, self.ends)
            after = numbers.narrowed(before, parts[1], parts[2], inside=parts[3] == answer)
            low, high = self.ends[symbol]
            is_useful = after[1] < before[1] and (is_check or after[1] <= numbers.USEFUL_BOUND)
            self.ends[symbol] = (
                after[0] if low == -oo else low,
                numbers.least(high, after[1]) if is_useful else high,
            )
            self._rooms.clear()

    def room(self, size: Expr) -> Any:
        """How many entries a dimension of this size has here."""
        if isinstance(size, int):
            return size
        if not follows_data(size):
            may_be_negative = self.is_resized and numbers.ends_of(size, self.ends)[0] < 0
            return numbers.exact(numbers.greatest(size, 0) if may_be_negative else size, self.sizes)
        if size not in self._rooms:
            high = numbers.least(*map(self._bound, self.equal.get(size, [size])))
            high = high if numbers.ends_of(high, self.ends)[0] >= 1 else numbers.greatest(high, 1)
            self._rooms[size] = numbers.exact(high, self.sizes)
        return self._rooms[size]

    def _bound(self, size: Expr) -> Expr:
        for symbol in [None, *sorted(symbols_in(size), key=str)]:
            if symbol is not None and not numbers.is_dynamic(symbol):
                self._give_bound(symbol)
            if (high := numbers.ends_of(size, self.ends, keep_dynamic=True)[1]) != oo:
                return high
        raise CannotFollow(f"no bound can be worked out for the size at {self.place}")

    def _give_bound(self, symbol: sympy.Symbol) -> None:
        low, high = self.ends[symbol]
        if follows_data(high):
            self._bound(high)
        if low != -oo and high != oo:
            return
        value = self.number(symbol)
        reach = (value.abs() if low == -oo else value).float().ceil()
        if self.taken is not None:
            reach = torch.where(self.taken, reach, torch.zeros_like(reach))
        if self.is_dynamic and high == oo:
            # With fewer than two entries, an exporter would have to ask whether it broadcasts.
            room: Any = reach.long().clamp(min=2).item()
            torch._check(room >= 2)
            bound = self.name_size(room, 2)
        else:
            if symbol not in self.bounds:
                is_known = not isinstance(reach, FakeTensor) and not is_exporting()
                wanted = max(HEADROOM * int(reach.nan_to_num(0)) if is_known else 0, LEAST_BOUND)
                self.bounds[symbol] = 1 << (wanted - 1).bit_length()
            bound = sympy.Integer(self.bounds[symbol])
            reason = f"the size at {self.place} is over {bound}, the bound that it is padded to"
            self.require(reach <= self.bounds[symbol], reason)
        self.ends[symbol] = (-bound if low == -oo else low, bound if high == oo else high)

    def name_size(self, room: Any, least: int) -> Expr:
        """An expression for a size that the exporter keeps dynamic."""
        if isinstance(room, int) and not self.is_dynamic:
            return sympy.Integer(room)
        symbol = numbers.dynamic_size(f" {len(self.sizes)}")
        self.sizes[symbol], self.ends[symbol] = room, (sympy.Integer(least), oo)
        return symbol

    def real_entries(
        self, shape: Sequence[Expr], dims: Iterable[int] | None = None
    ) -> Tensor | None:
        """A mask that broadcasts to this shape. None if those dimensions have no padding."""
        mask = None
        for dim in range(len(shape)) if dims is None else dims:
            if follows_data(size := shape[dim]):
                inside = self._inside(size, len(shape) - 1 - dim % len(shape))
                mask = inside if mask is None else torch.logical_and(mask, inside)
        return mask

    def _inside(self, size: Expr, later_dims: int) -> Tensor:
        if (key := (size, str(room := self.room(size)), later_dims)) not in self._numbers:
            inside = torch.arange(room, device=self.device) < self.number(size)
            self._numbers[key] = inside.reshape(room, *[1] * later_dims)
        return self._numbers[key]

    def padded_with(self, var: Var, fill: Any, dims: Iterable[int] | None = None) -> Tensor:
        x, mask = self.get(var), self.real_entries(var.shape, dims)
        if mask is None:
            return x
        if x.dtype == torch.bool:
            return torch.logical_or(x, mask.logical_not()) if fill else torch.logical_and(x, mask)
        return torch.where(mask, x, torch.scalar_tensor(fill, dtype=x.dtype, device=x.device))

    def operand(self, value: Any) -> Any:
        if isinstance(value, Var):
            return self.get(value)
        if not isinstance(value, sympy.Basic):
            return value
        return self.room(value) if follows_data(value) else numbers.exact(value, self.sizes)

    def run(self, step: Step, /, **changes: Any) -> Any:
        """On the padding too, with the room of each size in its place."""
        names = [one.name for one in step.op._schema.arguments]
        args = [
            changes[name] if name in changes else mapped(self.operand, value)
            for name, value in zip(names, step.args, strict=True)
        ]
        return call(step.op, args)
