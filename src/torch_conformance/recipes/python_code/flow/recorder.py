"""Turning the ops of one run into steps, which write nothing in place."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy
import torch
from torch import Tensor

from torch_conformance.core.torch_private import DispatchMode, OpOverload
from torch_conformance.recipes.forms.tools import call, call_as, name_of, named, schema_arguments
from torch_conformance.recipes.internals import FakeTensor, is_mutable, really
from torch_conformance.recipes.proofs import intervals
from torch_conformance.recipes.python_code.flow import frames, numbers
from torch_conformance.recipes.python_code.flow.program import (
    NUMBER,
    CannotFollow,
    Step,
    Var,
    flat,
    mapped,
    symbols_in,
)
from torch_conformance.recipes.python_code.flow.run import MOST_CASES, Run
from torch_conformance.recipes.python_code.known_values import Slot
from torch_conformance.tensors.reference.observation import may_be_random

#: Parts of the names of the ops that backends round in ways of their own.
_NOISY = (
    "mm",
    "matmul",
    "linear",
    "conv",
    "norm",
    "softmax",
    "attention",
    "sum",
    "mean",
    "std",
    "var",
    "sigmoid",
    "tanh",
    "log",
    "sqrt",
    "gelu",
    "silu",
    "gru",
    "lstm",
    "pool",
)


@dataclass
class _View:
    base: Tensor
    #: Takes it from the base again, and gives the base's value after a write to it.
    make: Callable[[], Tensor]
    put: Callable[[Tensor], Tensor]
    #: The base's value when it was last taken.
    seen: str


@dataclass(frozen=True)
class _Knowledge:
    interval: intervals.Interval
    #: The answers without which it may not hold.
    facts: frozenset[Var] = frozenset()
    #: If it depends on no input: its value, or the step that computes it.
    constant: Tensor | Step | None = None
    #: Whether it counts elements, so that there is room for as many as it may be.
    is_count: bool = False


class Recorder(DispatchMode):
    def __init__(
        self, run: Run, held: Mapping[int, Slot], lower: Callable[["Recorder", Any, Any], Any]
    ) -> None:
        """`lower` gives an op's results by way of other ops, or else NotImplemented."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.run, self._held, self._lower = run, held, lower
        run.peek, run.owner = self._peek, self._owner
        #: By id, how many questions had been answered when each tensor was made.
        self._born: dict[int, int] = {}
        #: The floats whose last digits depend on the backend.
        self._noisy: set[str] = set()
        #: The ops that are running, of which all but the first are ours.
        self._calls: list[Any] = []
        self._vars: dict[int, tuple[Tensor, Var]] = {}
        self._views: dict[int, _View] = {}
        self._knowledge: dict[str, _Knowledge] = {}
        #: The inputs and the module's tensors, by the names of their first values.
        self.outside: dict[str, Tensor] = {}
        #: For what should be made once from one value, such as the number of its true elements.
        self.memo: dict[Any, Any] = {}
        #: Of each loop that was recorded as one: its site, its length, and by name each value of
        #: the first turn with that of the second, which stands for all turns.
        self.loops: list[tuple[frames.Site, Any, dict[str, Var]]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(func, OpOverload):
            raise CannotFollow(f"the model calls {func}")
        if func.namespace in ("prim", "profiler") or name_of(func).startswith(("sym_", "is_cont")):
            return func(*args, **(kwargs or {}))
        given = schema_arguments(func, args, kwargs or {})
        self._calls.append(func)
        try:
            with self:
                results = self._write(func, given) if is_mutable(func) else NotImplemented
                if results is NotImplemented:
                    results = self._lower(self, func, given)
                return self.emit(func, given) if results is NotImplemented else results
        finally:
            self._calls.pop()

    def unseen(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call it for its results' shapes, and record nothing."""
        self.__exit__(None, None, None)  # type: ignore[no-untyped-call]
        try:
            with self.run.inside_op():
                return function(*args, **kwargs)
        finally:
            self.__enter__()  # type: ignore[no-untyped-call]

    def empty(self, shape: Sequence[Any], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        made: Tensor = self.unseen(
            torch.empty, list(shape), dtype=dtype or like.dtype, device=like.device
        )
        return made

    def emit(self, op: Any, args: Sequence[Any], results: Any = None) -> Any:
        """Record one step. Its `results` are PyTorch's own, unless they are given."""
        if results is None:
            results = self._results_of(op, args)
        made = list(flat(results))
        operands = [one for one in flat(args) if isinstance(one, Tensor)]
        if not any(isinstance(one, Tensor) for one in made):
            return results
        if any(results is one for one in operands):
            return results
        step_args = mapped(self.operand, args)
        fresh = [
            None if one is None else self.run.new_var(one.dtype, one.shape, one.device)
            for one in made
        ]
        self.run.add(step := Step(op, step_args, fresh, self.run.place(), self._calls == [op]))
        for at, (tensor, var) in enumerate(zip(made, fresh, strict=True)):
            if var:
                self.bind(tensor, var)
                self._knowledge[var.name] = self._known_of(step, args, at)
                if var.dtype.is_floating_point and self._is_noisy(step):
                    self._noisy.add(var.name)
        return results

    def _results_of(self, op: Any, args: Sequence[Any]) -> Any:
        """Each run repeats the start of the last, and PyTorch is slow to work out a shape."""

        def outline(x: Any) -> Any:
            return (x.shape, x.stride(), x.dtype, x.device) if isinstance(x, Tensor) else x

        tensors = [one for one in flat(args) if isinstance(one, Tensor)]
        if (
            op.is_view
            or symbols_in([self.read(one) for one in tensors])
            or any(isinstance(one, frames.SYMBOLIC) for one in flat(args))
        ):
            return self.unseen(call, op, args)
        known = self.run.survey.layouts
        if layout := known.get(key := f"{op}{mapped(outline, args)}"):
            shape, strides, dtype, device = layout
            return self.unseen(torch.empty_strided, shape, strides, dtype=dtype, device=device)
        result = self.unseen(call, op, args)
        is_new = isinstance(result, Tensor) and not any(result is one for one in tensors)
        if is_new and all(isinstance(size, int) for size in result.shape):
            known[key] = outline(result)
        return result

    def operand(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return self.run.expr(value)
        var = self.read(value)
        for site, _, turns in self.loops:
            if var.name in turns:
                self.run.give_up_rolling(site)
        return var

    def _is_noisy(self, step: Step) -> bool:
        floats = [x for x in flat(step.args) if isinstance(x, Var) and x.dtype.is_floating_point]
        name = step.op if isinstance(step.op, str) else name_of(step.op)
        if name in ("sum", "mean") and not any(self._known(x).interval.size > 1 for x in floats):
            name = "add"
        is_noisy = name == "exp" or any(word in name for word in _NOISY)
        return is_noisy or any(x.name in self._noisy for x in floats)

    def _owner(self, tensor: Tensor) -> Any:
        root = self.root_of(tensor)
        named = (name for name, one in self.outside.items() if one is root and "input" in name)
        return next(named, id(root)) if isinstance(root, FakeTensor) else f"real {id(root)}"

    def bind(self, tensor: Tensor, var: Var) -> None:
        self._born.setdefault(id(tensor), var.depth)
        self._vars[id(tensor)] = (tensor, var)

    def add_source(self, tensor: Tensor, name: str, source: Any, span: Any = None) -> None:
        var = Var(name, tensor.dtype, tuple(map(self.run.expr, tensor.shape)), tensor.device)
        self.run.survey.sources.setdefault(name, (var, source))
        self.bind(tensor, var)
        if isinstance(source, Tensor):
            with really():
                self._knowledge[name] = _Knowledge(intervals.of_tensor(source), constant=source)
        else:
            self.outside[name] = tensor
            self._knowledge |= {name: _Knowledge(intervals.Interval(*span))} if span else {}

    def add_constant(self, tensor: Tensor, value: Tensor) -> None:
        """Equal constants have one name, so that the paths which make them can be joined."""
        with really():
            data = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            name = f"{value.dtype}{list(value.shape)}{hashlib.sha1(data.tobytes()).hexdigest()}"
            value = value.detach().clone()
        self.add_source(tensor, name, value)

    def read(self, tensor: Tensor) -> Var:
        """Its present value. Its shape may have changed too, as sizes turn out to be equal."""
        if id(tensor) not in self._vars:
            if id(tensor) in self._held:
                self.add_source(tensor, f"held {id(tensor)}", self._held[id(tensor)])
            elif isinstance(tensor, FakeTensor):
                raise CannotFollow("a tensor comes from outside PyTorch's ops")
            else:
                self.add_constant(tensor, tensor)
        if (view := self._views.get(id(tensor))) and (
            now := self.read(view.base).name
        ) != view.seen:
            view.seen = now
            self.bind(tensor, self.read(view.make()))
        var = self._vars[id(tensor)][1]
        if symbols_in(var):
            return replace(var, shape=tuple(map(self.run.expr, tensor.shape)))
        return var

    def _peek(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return self.run.expr(value)
        if not isinstance(value, FakeTensor):
            return self.read(value) if id(value) in self._held else frames.Opaque(value)
        if view := self._views.get(id(value)):
            # A view that is out of date is what its base now is.
            base = self._peek(view.base)
            if not isinstance(base, Var) or base.name != view.seen:
                return [self._vars[id(value)][1].shape, base]
        return self._vars[id(value)][1] if id(value) in self._vars else frames.Opaque(value)

    def view(
        self, base: Tensor, make: Callable[[], Tensor], put: Callable[[Tensor], Tensor]
    ) -> Tensor:
        made = make()
        if made is not base:
            self._views[id(made)] = _View(base, make, put, self.read(base).name)
        return made

    def root_of(self, tensor: Tensor) -> Tensor:
        while view := self._views.get(id(tensor)):
            tensor = view.base
        return tensor

    def _write(self, op: Any, args: Sequence[Any]) -> Any:
        name, given = name_of(op), named(op, args)
        schema = op._schema.arguments
        targets = [one.name for one in schema if one.alias_info and one.alias_info.is_write]
        is_out = all(one.is_out for one in schema if one.name in targets)
        pure = (
            name if is_out else name.replace("__i", "__", 1) if name.endswith("__") else name[:-1]
        )
        packet = getattr(getattr(torch.ops, op.namespace), pure, None)
        if packet is None or len(targets) > 1 or name == "resize_":
            raise CannotFollow(f"{name} writes in place, and has no other form")
        target = given[targets[0]]
        values = call_as(packet, op, args)
        if torch.Tag.inplace_view in op.tags:
            if self.root_of(target) is not target or any(
                view.base is target and id(values) != key for key, view in self._views.items()
            ):
                raise CannotFollow(f"{name} changes the shape of a tensor that has views")
            var = self.read(values)
            self.unseen(call, op, args)
            self.bind(target, var)
        else:
            self.assign(target, values.to(target.dtype))
        return target

    def assign(self, target: Tensor, values: Tensor) -> None:
        self.read(target)
        stretch = self.run.stretch
        stretch.oldest_written = min(stretch.oldest_written, self._born[id(target)])
        if view := self._views.get(id(target)):
            self.assign(view.base, view.put(values))
            view.seen = self.read(view.base).name
        self.bind(target, self.read(values))

    def number(self, tensor: Tensor, high: Any = None) -> Any:
        """What Python gets for its one element. With `high`, that is a count of no more."""
        if tensor.is_complex():
            raise CannotFollow("Python reads a complex number")
        var = self.operand(tensor)
        known = self._known(var)
        if known.constant is not None:
            self.run.rely_on(known.facts)
            with really():
                return self._value(var).item()
        self.run.give_up_rolling()
        if var.dtype == torch.bool:
            return self.run.number(var, (sympy.S.Zero, sympy.S.One)) == 1
        if (key := ("number", var.name)) in self.memo:
            return self._as_given(self.memo[key], high)
        is_float, facts = var.dtype.is_floating_point, known.facts
        if not is_float:
            # Paths are joined at the pause only if they give the number the same ends.
            facts -= {self.run.fact}
            self.run.pause()
            var = self.read(self.emit(torch.ops.aten.alias.default, [tensor]))
        self.run.rely_on(facts if high is None else ())
        interval = known.interval if is_float else intervals.whole(known.interval)
        most_useful = 1 << 30 if known.is_count else numbers.USEFUL_BOUND
        low, most = (
            (sympy.Float if is_float else sympy.Integer)(end) if abs(end) <= most_useful else far
            for end, far in zip(interval, numbers.ANY, strict=True)
        )
        ends = (low, most) if high is None else (sympy.S.Zero, sympy.sympify(self.run.expr(high)))
        if is_float and var.name not in self._noisy:
            self.run.survey.precise.add(numbers.symbol_of(var))
        self.memo[key] = self.run.number(var, ends)
        return self._as_given(self.memo[key], high)

    def _as_given(self, number: Any, high: Any) -> Any:
        low, most = self.run.ends(number)
        is_whole = high is None and isinstance(number, torch.SymInt)
        if not is_whole or MOST_CASES < most - low < numbers.ANY[1]:
            return number
        self.run.has_small_numbers = True
        return int(number) if self.run.survey.first_obstacle else number

    def named_size(self, size: Any, like: Tensor) -> Any:
        """A symbol of its own, since PyTorch reasons badly and slowly about a long expression."""
        expr = self.run.expr(size)
        if not numbers.follows_data(expr) or expr.is_Symbol or self.run.rolling:
            return size
        if expr not in self.memo:
            var = self.run.new_var(torch.int64, (), like.device)
            self.run.add(Step(NUMBER, [expr], [var], self.run.place()))
            self.memo[expr] = self.run.number(var, (numbers.greatest(0, expr), expr))
        return self.memo[expr]

    def forget(self, names: Sequence[str]) -> None:
        for name in names:
            self._knowledge.pop(name, None)

    def _known(self, var: Var) -> _Knowledge:
        return self._knowledge.get(var.name) or _Knowledge(intervals.of_type(var.dtype))

    def _known_of(self, step: Step, args: Sequence[Any], at: int) -> _Knowledge:
        var = step.results[at]
        assert var is not None
        limits = intervals.of_type(var.dtype)
        if not isinstance(step.op, OpOverload):
            return _Knowledge(limits)
        operands = [self._known(one) for one in flat(step.args) if isinstance(one, Var)]
        facts = frozenset([self.run.fact]).union(*(one.facts for one in operands))
        varies = symbols_in([step.args, var]) or may_be_random(step.op)
        is_constant = not varies and all(one.constant is not None for one in operands)

        def interval(of_var: Callable[[Var], intervals.Interval]) -> intervals.Interval:
            def of_leaf(leaf: Any) -> intervals.Interval:
                if isinstance(leaf, sympy.Expr):
                    return intervals.Interval(*map(float, self.run.ends(leaf)))
                return of_var(leaf) if isinstance(leaf, Var) else intervals.of_number(leaf)

            given = {
                name: intervals.hull(map(of_leaf, leaves))
                for name, value in named(step.op, step.args).items()
                if (
                    leaves := [
                        x for x in flat(value) if isinstance(x, Var | sympy.Basic | int | float)
                    ]
                )
            }
            name = name_of(step.op).strip("_") if "__" in name_of(step.op) else name_of(step.op)
            found = intervals.results_of(name, given, named(step.op, args))[min(at, 1)]
            found = found if var.dtype.is_floating_point else intervals.whole(found)
            return found if limits.low <= found.low and found.high <= limits.high else limits

        found = limits if var.dtype == torch.bool else interval(lambda x: self._known(x).interval)
        if not is_constant and found == limits:
            return _Knowledge(limits)
        is_inherited = not is_constant and len(facts) > 1
        if is_inherited and found == interval(lambda x: intervals.of_type(x.dtype)):
            facts = frozenset([self.run.fact])
        counts = name_of(step.op) in ("sum", "count_nonzero") and operands[0].interval.size <= 1
        counts |= any(one.is_count and found.size <= one.interval.size for one in operands)
        return _Knowledge(found, facts, step if is_constant else None, counts)

    def _value(self, var: Var) -> Tensor:
        step = self._known(var).constant
        if isinstance(step, Step):
            args = mapped(lambda x: self._value(x) if isinstance(x, Var) else x, step.args)
            names = [one and one.name for one in step.results]
            step = list(flat(call(step.op, args)))[names.index(var.name)]
            self._knowledge[var.name] = replace(self._known(var), constant=step)
        assert isinstance(step, Tensor)
        return step
