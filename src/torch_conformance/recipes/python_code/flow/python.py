"""Stand-ins for the Python functions that insist on a plain number, such as `int` and `range`."""

import builtins
import contextlib
import functools
import itertools
import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.graph.torch_hooks import TORCH_FOLDER
from torch_conformance.recipes.forms.tools import aten
from torch_conformance.recipes.internals import FakeTensor, tensor_of_numbers
from torch_conformance.recipes.python_code.flow import frames
from torch_conformance.recipes.python_code.flow.frames import SYMBOLIC
from torch_conformance.recipes.python_code.flow.loops import turns
from torch_conformance.recipes.python_code.flow.program import CannotFollow, flat
from torch_conformance.recipes.python_code.flow.recorder import Recorder
from torch_conformance.recipes.python_code.flow.run import Again
from torch_conformance.recipes.python_code.flow.views import is_symbolic
from torch_conformance.recipes.python_code.known_values import TAKE_SIZES, with_sizes

#: NumPy has these too, and calls the method of that name on a number that it does not know.
_SMOOTH = ("sqrt", "exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")
_MATH = (
    *_SMOOTH,
    "atan",
    "erf",
    "isnan",
    "isinf",
    "isfinite",
    "fabs",
    "pow",
    "floor",
    "ceil",
    "trunc",
)
#: Up to so many coordinates, torchvision moves the classes apart, and else takes each by itself.
_FEW_COORDINATES = 4000


def _number(value: Any) -> Any:
    value = value.item() if isinstance(value, FakeTensor) else value
    return torch.sym_ite(value, 1, 0) if isinstance(value, torch.SymBool) else value


def _number_type(real: type, symbolic: type, convert: Callable[[Any], Any]) -> type:
    class Kind(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real | symbolic)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if len(args) == 1 and isinstance(args[0], (FakeTensor, *SYMBOLIC)):
                return convert(_number(args[0]))
            return real(*args, **kwargs)

    return Kind(real.__name__, (real,), {})


def _extreme(real: Any, of_numbers: Any, of_tensors: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs or not args:
        return real(*args, **kwargs)
    if len(args) == 1 and isinstance(args[0], Tensor) and args[0].dim() == 1:
        return getattr(args[0], real.__name__)()
    values = list(args[0] if len(args) == 1 else args)
    if values and all(isinstance(one, Tensor) and not one.dim() for one in values):
        return functools.reduce(of_tensors, values)
    if any(isinstance(one, SYMBOLIC) for one in values):
        return functools.reduce(of_numbers, map(_number, values))
    return real(values)


def _math(name: str, value: Any, *rest: Any) -> Any:
    if not any(isinstance(one, (FakeTensor, *SYMBOLIC)) for one in (value, *rest)):
        return getattr(math, name)(value, *rest)
    if name in ("floor", "ceil", "trunc"):
        return getattr(math, name)(_number(value))
    if name == "log" and rest:
        return _math(name, value) / _math(name, *rest)
    if name in ("sqrt", "log2") and isinstance(value := _number(value), torch.SymInt):
        # As part of an expression, it is worked out for each whole number ahead of time.
        return getattr(torch.sym_float(value), f"__sym_{name}__")()
    operands = [torch.scalar_tensor(_number(one), dtype=torch.float32) for one in (value, *rest)]
    result = getattr(torch, name.replace("fabs", "abs"))(*operands)
    if name in ("exp", "pow"):
        torch.ops.aten._assert_async.msg(result.abs() < math.inf, "a number is beyond float32")
    return result.item()


def _compared(own: Callable[..., Any], is_equal: bool, x: Any, y: Any) -> Any:
    """`x != x` asks for NaN, and sympy would answer that it is false."""
    if isinstance(y, torch.SymFloat) and x.node.expr == y.node.expr:
        is_nan = torch.scalar_tensor(x, dtype=torch.float32).isnan()
        return (is_nan.logical_not() if is_equal else is_nan).item()
    return own(x, y)


@dataclass(frozen=True)
class _Items:
    """A sequence whose length is not fixed."""

    r: Recorder
    count: Any
    item: Callable[[Any], Any]

    def __iter__(self) -> Iterator[Any]:
        self.r.run.on_question()
        return (self.item(at) for at in turns(self.r, self.count))

    def __reversed__(self) -> "_Items":
        return _Items(self.r, self.count, lambda at: self.item(self.count - 1 - at))

    def __len__(self) -> int:
        return int(self.count)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self.item(one) for one in range(len(self))[at]]
        return self.item(at + self.count if at < 0 else at)


def _along(r: Recorder, x: Tensor, dim: int = 0) -> _Items:
    return _Items(r, x.shape[dim], lambda at: x.select(dim, at))


def _as_items(r: Recorder, value: Any) -> _Items | None:
    is_rows = isinstance(value, FakeTensor) and value.dim() and is_symbolic(r, value.shape[0])
    return _along(r, value) if is_rows else value if isinstance(value, _Items) else None


def _range(r: Recorder, *args: Any) -> Any:
    args = tuple(map(_number, args))
    if not is_symbolic(r, args):
        return range(*args)
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    step = int(step)
    count = (stop - start + step + (-1 if step > 0 else 1)) // step
    count = count if r.run.ends(count)[0] >= 0 else torch.sym_max(count, 0)
    return _Items(r, count, lambda at: start + at * step)


def _enumerate(r: Recorder, values: Any, start: Any = 0) -> Any:
    if (items := _as_items(r, values)) is None:
        return enumerate(values, start)
    return _Items(r, items.count, lambda at: (start + at, items.item(at)))


def _one_by_one(r: Recorder, values: Any) -> Any:
    if (items := _as_items(r, values)) is None:
        return values
    return (items.item(at) for at in turns(r, items.count, may_roll=False))


def _zip(r: Recorder, *values: Any, strict: bool = False) -> Any:
    each = [items for one in values if (items := _as_items(r, one)) is not None]
    if not each or len(each) < len(values):
        # The other sequences give each turn something of its own.
        return zip(*(_one_by_one(r, one) for one in values), strict=strict)
    count = functools.reduce(torch.sym_min, [one.count for one in each])
    return _Items(r, count, lambda at: tuple(one.item(at) for one in each))


def _len(r: Recorder, value: Any) -> Any:
    if isinstance(value, Tensor) and value.dim():
        return value.shape[0]
    if isinstance(value, list | deque) and any(map(torch.is_tensor, value)):
        # It may grow from turn to turn.
        r.run.give_up_rolling()
    if isinstance(value, list | tuple) and r.loops:
        names = [getattr(r.run.peek(one), "name", None) for one in value if torch.is_tensor(one)]
        for site, count, becomes in r.loops:
            first_turn = [name for name in names if name in becomes]
            if len(first_turn) == 1 and becomes[first_turn[0]].name in names:
                return len(value) - 2 + count
            if any(getattr(r.run.peek(x), "name", None) in becomes for x in tensors_in(value)):
                r.run.give_up_rolling(site)
    return value.count if isinstance(value, _Items) else len(value)


def _batched_nms(boxes: Tensor, scores: Tensor, classes: Tensor, threshold: float) -> Tensor:
    """torchvision's own takes one of three paths, by the number of boxes."""
    corners = boxes.reshape(-1)
    corners = torch.cat([corners, corners.new_zeros(1)])
    is_few = torch.scalar_tensor(boxes.numel(), device=boxes.device) <= _FEW_COORDINATES
    apart = corners.max() + 1 - torch.where(is_few, 0, corners.min())
    moved = boxes + (classes.to(boxes) * apart)[:, None]
    return torch.ops.torchvision.nms(moved, scores, threshold)  # type: ignore[no-any-return]


def _stand_ins(r: Recorder) -> dict[Any, Any]:
    """By the id of what each stands for."""
    for_math = {name: functools.partial(_math, name) for name in _MATH}
    found = {
        int: _number_type(int, torch.SymInt, torch.sym_int),
        float: _number_type(float, torch.SymFloat, torch.sym_float),
        min: functools.partial(_extreme, min, torch.sym_min, torch.minimum),
        max: functools.partial(_extreme, max, torch.sym_max, torch.maximum),
        range: functools.partial(_range, r),
        enumerate: functools.partial(_enumerate, r),
        zip: functools.partial(_zip, r),
        len: functools.partial(_len, r),
        math: SimpleNamespace(**(vars(math) | for_math)),
        **{getattr(math, name): one for name, one in for_math.items()},
    }
    return {id(real): one for real, one in found.items()}


def _has_symbols(values: Any) -> bool:
    ends = ([x.start, x.stop, x.step] if isinstance(x, slice) else x for x in flat(values))
    return any(isinstance(one, SYMBOLIC) for one in flat(list(ends)))


def _indexed(x: Tensor, index: Any, *value: Any) -> Any:
    """`x[index]`, or an assignment to it. PyTorch's own would ask for each number."""

    def dims_of(item: Any) -> int:
        if isinstance(item, Tensor) and item.dtype in (torch.bool, torch.uint8):
            return item.dim()
        return int(item is not None and item is not Ellipsis)

    def as_index(item: Any) -> Any:
        is_plain = isinstance(item, (Tensor, slice, type(None), type(Ellipsis), int, *SYMBOLIC))
        return item if is_plain else torch.as_tensor(item, device=x.device)

    items = [as_index(item) for item in (index if isinstance(index, tuple) else [index])]
    if any(isinstance(one, bool) or (torch.is_tensor(one) and not one.dim()) for one in items):
        raise CannotFollow("a tensor whose size is not fixed is indexed by one truth value")
    tensors: list[Tensor | None] = []
    dim, skipped = 0, x.dim() - sum(map(dims_of, items))
    for item in items:
        if isinstance(item, (int, *SYMBOLIC)):
            x = x.select(dim, item)  # type: ignore[arg-type]
            continue
        if item is None:
            x = x.unsqueeze(dim)
        elif isinstance(item, slice) and not all(
            one is None for one in (item.start, item.stop, item.step)
        ):
            x = aten.slice(x, dim, item.start, item.stop, 1 if item.step is None else item.step)
        count = skipped if item is Ellipsis else max(dims_of(item), 1)
        tensors += [item] if isinstance(item, Tensor) else [None] * count
        dim += count
    while tensors and tensors[-1] is None:
        tensors.pop()
    if not value:
        return aten.index(x, tensors) if tensors else aten.alias(x)
    [new] = value
    new = new if isinstance(new, Tensor) else torch.full((), new, dtype=x.dtype, device=x.device)
    while not tensors and new.dim() > x.dim():
        new = new.squeeze(0)
    aten.index_put_(x, tensors, new) if tensors else x.copy_(new)
    return None


class _SizesAsNumbers(TorchFunctionMode):
    """PyTorch's parser of arguments wants the value of a tensor that is given as a size."""

    def __init__(self, r: Recorder) -> None:
        super().__init__()
        self._r = r

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in TAKE_SIZES:
            args, kwargs = with_sizes(name, args, kwargs, Tensor.item)
        if name in ("__getitem__", "__setitem__") and _has_symbols([args[0].shape, *args[1:]]):
            return _indexed(*args)
        if name in ("unbind", "split") and len(args) > (name == "split"):
            x, dim = args[0], kwargs.get("dim", (*args[1 + (name == "split") :], 0)[0])
            if is_symbolic(self._r, size := x.shape[dim]):
                if name == "unbind":
                    return _along(self._r, x, dim)
                if isinstance(step := args[1], int):
                    return _Items(
                        self._r,
                        (size + step - 1) // step,
                        lambda at: aten.slice(x, dim, at * step, at * step + step),
                    )
        args = tuple([*one] if isinstance(one, _Items) else one for one in args)
        is_literal = name in ("tensor", "as_tensor") and args and not torch.is_tensor(args[0])
        if is_literal and any(isinstance(one, (FakeTensor, *SYMBOLIC)) for one in flat(args[0])):
            func = tensor_of_numbers
        return func(*args, **kwargs)


@contextlib.contextmanager
def following_numbers(r: Recorder) -> Iterator[None]:
    """A stand-in is put only among the globals of a function that has been seen to need it."""
    stand_ins, shadowed = _stand_ins(r), r.run.survey.shadowed

    def meaning(table: dict[str, Any], name: str) -> int:
        return id(table.get(name, getattr(builtins, name, None)))

    def on_question() -> None:
        for frame in frames.model_frames()[-1:]:
            table, code = frame.f_globals, frame.f_code
            new = {name for name in code.co_names if meaning(table, name) in stand_ins}
            if new and not code.co_filename.startswith(TORCH_FOLDER):
                shadowed.setdefault(id(table), (table, set()))[1].update(new)
                raise Again

    def rows(x: Tensor) -> Iterator[Tensor]:
        if (items := _as_items(r, x)) is not None:
            return iter(items)
        return Tensor.__iter__(x)  # type: ignore[no-any-return,no-untyped-call]

    def cond(flag: Any, if_true: Any, if_false: Any, operands: Any = ()) -> Any:
        return if_true(*operands) if flag else if_false(*operands)

    r.run.on_question = on_question
    with contextlib.ExitStack() as stack:
        for table, names in shadowed.values():
            for name in names:
                stack.enter_context(_holding(table, name, stand_ins[meaning(table, name)]))
        if boxes := sys.modules.get("torchvision.ops.boxes"):
            own = boxes.batched_nms
            for file in list(sys.modules.values()):
                if (table := getattr(file, "__dict__", {})).get("batched_nms") is own:
                    stack.enter_context(_holding(table, "batched_nms", _batched_nms))
        stack.enter_context(mock.patch.object(FakeTensor, "__iter__", rows, create=True))
        for kind, name in itertools.product((torch.SymInt, torch.SymFloat), _SMOOTH):
            method = functools.partialmethod(lambda x, name: _math(name, x), name)
            stack.enter_context(mock.patch.object(kind, name, method, create=True))
        for name in ("__eq__", "__ne__"):
            compare = functools.partial(_compared, getattr(torch.SymFloat, name), name == "__eq__")
            method = functools.partialmethod(lambda x, compare, y: compare(x, y), compare)
            stack.enter_context(mock.patch.object(torch.SymFloat, name, method))
        stack.enter_context(mock.patch.object(torch, "cond", cond))
        stack.enter_context(_SizesAsNumbers(r))
        yield


@contextlib.contextmanager
def _holding(table: dict[str, Any], name: str, value: Any) -> Iterator[None]:
    before = {name: table[name]} if name in table else {}
    table[name] = value
    try:
        yield
    finally:
        del table[name]
        table.update(before)
