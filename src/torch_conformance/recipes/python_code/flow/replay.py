"""Running a recorded program in front of an exporter, or on real tensors."""

import contextlib
import linecache
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import traceback as fx_traceback

from torch_conformance.recipes.forms.tools import name_of
from torch_conformance.recipes.internals import FakeTensor
from torch_conformance.recipes.python_code.flow import numbers, padding
from torch_conformance.recipes.python_code.flow.numbers import follows_data
from torch_conformance.recipes.python_code.flow.program import (
    Block,
    Branch,
    CannotFollow,
    Check,
    Item,
    Loop,
    Place,
    Step,
    Var,
    all_items,
    flat,
    read_by,
    stack_of,
    symbols_in,
)
from torch_conformance.recipes.python_code.flow.run import no_maximum
from torch_conformance.recipes.python_code.flow.scope import Scope, fitted, shape_of

#: A side with none of these is cheaper to compute than to skip.
_COSTLY = ("conv", "linear", "mm", "attention", "einsum", "lstm", "gru", "rnn", "pool", "upsample")
#: Protobuf reads no file whose graphs lie much deeper inside one another.
_DEEPEST_COND = 16
_LONGEST_UNROLLED = 512


def replay(s: Scope, steps: Sequence[Item]) -> None:
    for item in steps:
        if isinstance(item, Step):
            s.place = item.place
            with _coming_from(item.place):
                _step(s, item)
        elif isinstance(item, Check):
            if item.condition is not True and item.condition is not sympy.true:
                s.require(s.number(item.condition), item.reason)
                s.take_for_true(item.condition, is_check=item.assumed is None)
        elif isinstance(item, Branch):
            (_cond if _may_skip(s, item) else _select)(s, item)
        else:
            (_scan if s.is_dynamic else _unrolled)(s, item)


def _step(s: Scope, step: Step) -> None:
    results = flat(padding.results_of(s, step))
    for var, value in zip(step.results, results, strict=True):
        if var:
            s.set(var, s.fit(value, var.shape) if s.is_resized else value)


@contextlib.contextmanager
def _coming_from(place: Place) -> Iterator[None]:
    """The exported ops name the model's line and layer, and not ours."""
    if not torch.compiler.is_compiling():
        yield
        return
    lines = (
        f'  File "{file}", line {line}, in forward\n    {linecache.getline(file, line).strip()}\n'
        for file, line in place.frames
    )
    # The exporter is given the model as the `model` of an adapter.
    layers = {f"L__self__model.{path}": (f"model.{path}", kind) for path, kind in place.modules}
    with fx_traceback.preserve_node_meta():
        meta = fx_traceback.get_current_meta()
        before = dict(meta)
        meta.update(stack_trace="".join(lines), nn_module_stack=layers or None)
        try:
            yield
        finally:
            meta.clear()
            meta.update(before)


def _choose(flag: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == torch.bool:
        # Few backends choose between booleans.
        return torch.logical_or(
            torch.logical_and(flag, a), torch.logical_and(flag.logical_not(), b)
        )
    return torch.where(flag, a, b)


def _side(s: Scope, branch: Branch, block: Block) -> list[Tensor]:
    s.sides[branch, block is branch.sides[0]] = s.taken
    s.is_resized |= any(map(numbers.is_dynamic, symbols_in(branch.condition)))
    s.take_for_true(branch.condition, block is branch.sides[0])
    replay(s, block.steps)
    return [s.get(var) for var in block.results]


def _select(s: Scope, branch: Branch) -> None:
    flag = s.number(branch.condition)
    scopes = [s.inner(flag), s.inner(flag.logical_not())]
    first, second = (
        _side(one, branch, side) for one, side in zip(scopes, branch.sides, strict=True)
    )
    for one, other_taken in zip(scopes, (flag.logical_not(), flag), strict=True):
        s.require(None if one.valid is None else torch.logical_or(one.valid, other_taken))
    own = {var.name for var in branch.results}
    for var, a, b in zip(branch.results, first, second, strict=True):
        for dim, size in enumerate(var.shape):
            if str(size) in own and s.ends[size][1] == sympy.oo:
                room = torch.sym_max(torch.sym_max(shape_of(a)[dim], shape_of(b)[dim]), 1)
                s.ends[size] = (sympy.S.Zero, s.name_size(room, 1))
        s.set(var, _choose(flag, s.fit(a, var.shape), s.fit(b, var.shape)))


def _depth(steps: Sequence[Item]) -> int:
    branches = (one for one in steps if isinstance(one, Branch))
    return max((1 + _depth(side.steps) for one in branches for side in one.sides), default=0)


def _may_skip(s: Scope, branch: Branch) -> bool:
    if not s.is_dynamic or not branch.results or _depth([branch]) > _DEEPEST_COND:
        return False
    steps = [one for one in all_items([branch]) if isinstance(one, Step)]
    if follows_data([branch.results, [one.results for one in steps]]):
        return False
    names = (name_of(one.op) for one in steps if not isinstance(one.op, str))
    return any(word in name for name in names for word in _COSTLY)


def _handed_over(s: Scope, names: set[str]) -> tuple[list[Tensor], Callable[..., Scope]]:
    """What a graph of its own reads, and the function that makes its scope from those."""
    used = sorted(names & s.values.keys())
    # A size goes as the length of a tensor.
    sizes = [torch.zeros(size, device=s.device) for size in s.sizes.values()]

    def scope_of(tensors: Sequence[Tensor]) -> Scope:
        inner = s.apart()
        for name, tensor in zip(used, tensors, strict=False):
            inner.values[name] = (tensor, s.values[name][1])
        lengths = (one.shape[0] for one in tensors[len(used) :])
        inner.sizes = dict(zip(s.sizes, lengths, strict=True))
        return inner

    # torch refuses operands that are views of one another.
    tensors = [s.values[name][0] for name in used]
    tensors = [
        x if name.startswith("held") else x.clone() for name, x in zip(used, tensors, strict=True)
    ]
    return [*tensors, *sizes], scope_of


def _as_result(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def _validity(s: Scope) -> Tensor:
    return s.number(sympy.true) if s.valid is None else s.valid


def _cond(s: Scope, branch: Branch) -> None:
    flag = s.number(branch.condition)
    if not isinstance(flag, FakeTensor):
        _select(s, branch)
        return
    operands, scope_of = _handed_over(s, read_by([branch]))
    has_checks = False

    def graph_of(block: Block) -> Callable[..., Any]:
        def run(*tensors: Tensor) -> tuple[Tensor, ...]:
            nonlocal has_checks
            inner = scope_of(tensors)
            inner.taken = None if s.taken is None else inner.number(sympy.true)
            own = zip(_side(inner, branch, block), branch.results, strict=True)
            results = [inner.fit(value, var.shape) for value, var in own]
            has_checks |= inner.valid is not None
            return tuple(map(_as_result, [*results, _validity(inner)]))

        return run

    graphs = map(graph_of, branch.sides)
    *results, valid = torch.ops.higher_order.cond(flag, *graphs, tuple(operands))
    s.require(valid if has_checks else None)
    for var, value in zip(branch.results, results, strict=True):
        s.set(var, value)


def _turn(s: Scope, loop: Loop, index: Tensor, carried: Sequence[Tensor]) -> list[list[Tensor]]:
    """The values for the next turn followed by those for after the last, and those to stack."""
    s.set(loop.index, index)
    for (own, _, _), value in zip(loop.carried, carried, strict=False):
        s.set(own, value)
    replay(s, loop.body)
    kept = [*(after for _, _, after in loop.carried), *loop.last]
    return [[s.get(var) for var in some] for some in (kept, loop.stacked)]


def _before_loop(s: Scope, loop: Loop) -> list[Tensor]:
    unset = [
        torch.zeros([s.room(size) for size in var.shape], dtype=var.dtype, device=s.device)
        for var in loop.last
    ]
    return [*(s.get(first) for _, first, _ in loop.carried), *unset]


def _after_loop(s: Scope, loop: Loop, kept: Sequence[Tensor], stacks: Sequence[Tensor]) -> None:
    for var, value in zip(loop.last, kept[len(loop.carried) :], strict=True):
        s.set(var, value)
    for var, value in zip(loop.stacked, stacks, strict=True):
        s.set(stack_of(var, loop.count), fitted(value, 0, s.room(loop.count)))


def _unrolled(s: Scope, loop: Loop) -> None:
    """Every turn up to the bound runs, and those beyond the loop's length change nothing."""
    count, kept, stacks = s.number(loop.count), _before_loop(s, loop), []
    s.room(loop.count)
    least, most = numbers.ends_of(loop.count, s.ends)
    if most > _LONGEST_UNROLLED:
        if not follows_data(loop.count):
            raise CannotFollow(no_maximum(loop.count, loop.place, _LONGEST_UNROLLED))
        most = _LONGEST_UNROLLED
        s.require(count <= most, f"the loop at {loop.place} takes over {most} turns")
    for turn in range(int(most)):
        is_run = count > turn
        inner = s.inner(is_run)
        new, to_stack = _turn(inner, loop, s.number(loop.start + turn), kept)
        kept = (
            new if turn < least else [_choose(is_run, *two) for two in zip(new, kept, strict=True)]
        )
        stacks.append(to_stack)
        s.require(None if inner.valid is None else torch.logical_or(inner.valid, count <= turn))
    _after_loop(s, loop, kept, [torch.stack(one) for one in zip(*stacks, strict=True)])


def _scan(s: Scope, loop: Loop) -> None:
    turns = torch.arange(s.room(loop.count), device=s.device)
    xs = [turns + loop.start, turns < s.number(loop.count)]
    start = [*map(_as_result, _before_loop(s, loop)), _as_result(s.number(sympy.true))]
    operands, scope_of = _handed_over(s, read_by([loop]))
    has_checks = False

    def run(*tensors: Tensor) -> list[Tensor]:
        nonlocal has_checks
        *kept, valid, index, is_run = tensors[: len(start) + 2]
        inner = scope_of(tensors[len(start) + 2 :])
        inner.taken = is_run
        new, to_stack = _turn(inner, loop, index, kept)
        if follows_data(loop.count):
            new = [_choose(is_run, *two) for two in zip(new, kept, strict=True)]
        if inner.valid is not None:
            has_checks = True
            valid = torch.logical_and(valid, torch.logical_or(inner.valid, is_run.logical_not()))
        return [_as_result(one) for one in (*new, valid, *to_stack)]

    if isinstance(turns, FakeTensor):
        results = list(torch.ops.higher_order.scan(run, start, xs, tuple(operands)))
    else:
        made = [start]
        for row in zip(*xs, strict=True):
            made.append(run(*made[-1][: len(start)], *row, *operands))
        stacks = zip(*(one[len(start) :] for one in made[1:]), strict=True)
        results = [*made[-1][: len(start)], *map(torch.stack, stacks)]
    s.require(results[len(start) - 1] if has_checks else None)
    _after_loop(s, loop, results[: len(start) - 1], results[len(start) :])


def cut(s: Scope, var: Var) -> Tensor:
    """Its real entries alone, in a tensor whose size follows the data."""
    x = s.get(var)
    for dim, size in enumerate(var.shape):
        if follows_data(size):
            if (key := numbers.dynamic_size(f" cut {size}")) not in s.sizes:
                count = s.number(size).clamp(0, s.room(size)).item()
                torch._check(count >= 0)
                s.sizes[key] = count
            x = x.index_select(dim, torch.arange(s.sizes[key], device=x.device))
    return x
