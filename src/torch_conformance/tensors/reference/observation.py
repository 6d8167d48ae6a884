"""Watching the ops of an eager call: what it costs, and whether its result is defined."""

import math
import os
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import torch

from torch_conformance.core.torch_private import DispatchMode, OpOverload
from torch_conformance.tensors.reference.undefined import broken_condition, masked_rows

#: Is called in place of each op, with the op and its arguments.
Handler: TypeAlias = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
REDUCED = (torch.float16, torch.bfloat16)
#: A comparison's place in the code, with each result that it has had.
Outcomes: TypeAlias = set[tuple[Hashable, bool]]
_ABOUT_NAN = {"isnan", "nan_to_num", "nansum", "nanmedian", "fmax", "fmin"}
_SPECIAL_AT_ZERO = {"atan2", "angle", "xlogy", "sinc", "fused_rms_norm"}
#: A number this small is added only to keep a zero away. An optimizer may take it for nothing.
_GUARD = 2e-7
_COMPARISONS = {"gt", "ge", "lt", "le"}
#: Python does not show what it compares a number with, so one that it reads is aimed at these.
_FAR_NUMBERS = (1e4, -1e4, 1e-4)
_OWN_FILES = (str(Path(torch.__file__).parent) + os.sep, str(Path(__file__).parent) + os.sep)


def intercepting(handler: Handler) -> DispatchMode:
    class Mode(DispatchMode):
        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if isinstance(func, OpOverload):
                return handler(func, args, kwargs or {})
            return func(*args, **(kwargs or {}))

    return Mode()  # type: ignore[no-untyped-call]


def leaves_ties_open(op: Any, kwargs: dict[str, Any]) -> bool:
    aten = torch.ops.aten
    return op in (aten.topk.default, aten.sort.default, aten.sort.stable) and not kwargs.get(
        "stable"
    )


def sized_by_data(op: Any, args: Any) -> bool:
    """Whether the size of its result follows the values of its operands."""
    aten = torch.ops.aten
    if op is aten.index.Tensor:
        return any(one is not None and one.dtype in (torch.bool, torch.uint8) for one in args[1])
    composite = (aten.where.default, aten.nonzero_numpy.default, aten.argwhere.default)
    return op in composite or torch.Tag.dynamic_output_shape in getattr(op, "tags", ())


def may_be_random(op: Any) -> bool:
    # Attention has the tag for its dropout, which is off in eval mode.
    return torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name()


@dataclass
class Observation:
    """A `Handler` that changes nothing."""

    ops: int = 0
    #: Whether any op resizes, and whether the size of any result follows the data.
    resizes: bool = False
    selects: bool = False
    #: Roughly, how many multiplications the call makes.
    work: int = 0
    #: Whether any op computes in float16 or bfloat16, sorts, may draw random numbers, or is a
    #: softmax or an attention.
    reduced: bool = False
    sorts: bool = False
    draws: bool = False
    attends: bool = False
    #: Whether any masks a whole row of an attention, is not torch's own, or looks for NaN.
    masks_rows: bool = False
    custom: bool = False
    expects_nan: bool = False
    #: Whether any op guards against an exact zero, or has a special case there.
    minds_zero: bool = False
    #: The conditions of ops that the call breaks and that eager does not check.
    undefined: set[str] = field(default_factory=set)
    outcomes: Outcomes = field(default_factory=set)
    #: For each comparison of floats, by how much its left side must grow to meet its right.
    thresholds: dict[Hashable, float] = field(default_factory=dict)
    #: The numbers that integers, and that floats, are tested for, such as a padding id or -999.
    markers: tuple[dict[float, None], ...] = field(default_factory=lambda: ({}, {}))
    #: The comparisons of one number, on which Python or `torch.cond` may branch.
    branches: set[Hashable] = field(default_factory=set)

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = name_of(op)
        for indices, rows in lookups(name, args) if args and _on_gpu(args[0]) else ():
            # There, a wrong index is no exception, but the end of the process's use of the device.
            least = -rows if name == "index" else 0
            if ((indices < least) | (indices >= rows)).any():
                raise IndexError("index out of range")
        if name.startswith("clamp") and args[0].is_floating_point() and args[0].numel():
            for limit in (one for one in args[1:] if isinstance(one, int | float)):
                self._note_comparison((_line(), limit), args[0], limit, args[0] > limit)
        result = op(*args, **kwargs)
        if name in _COMPARISONS and args[0].is_floating_point() and result.numel():
            self._note_comparison(_line(), args[0], args[1], result)
        elif name in ("eq", "ne") and isinstance(args[1], int | float):
            self.markers[args[0].is_floating_point()].setdefault(args[1])
        elif isinstance(result, float):
            for far in _FAR_NUMBERS:
                beyond = result / far > 1 if abs(far) > 1 else abs(result) < far
                self._note_comparison((_line(), far), args[0], far, torch.tensor(beyond))
        if broken := broken_condition(name, op, args, kwargs, result):
            self.undefined.add(broken)
        first = result[0] if isinstance(result, tuple | list) and result else result
        self.ops += 1
        self.resizes = self.resizes or "upsample" in name
        self.selects = self.selects or sized_by_data(op, args)
        self.masks_rows = self.masks_rows or masked_rows(name, op, args, kwargs) is not None
        self.custom = self.custom or op.namespace != "aten"
        self.expects_nan = self.expects_nan or name in _ABOUT_NAN
        self.minds_zero = self.minds_zero or _minds_zero(name, args)
        self.sorts = self.sorts or leaves_ties_open(op, kwargs)
        self.draws = self.draws or may_be_random(op)
        self.attends = self.attends or "softmax" in name or "attention" in name
        if isinstance(first, torch.Tensor) and not op.is_view:
            self.reduced = self.reduced or first.dtype in REDUCED
            self.work += first.numel() * _terms(name, args)
        return result

    def _note_comparison(
        self, site: Hashable, left: torch.Tensor, right: Any, result: torch.Tensor
    ) -> None:
        if left.layout != torch.strided:
            return
        self.outcomes |= {(site, bool(result.any())), (site, bool(result.all()))}
        value, limit = (_largest(torch.as_tensor(side)) for side in (left, right))
        if value and math.isfinite(limit / value):
            self.thresholds.setdefault(site, limit / value)
            self.branches |= {site} if result.numel() == 1 else set()


def _minds_zero(name: str, args: tuple[Any, ...]) -> bool:
    if name == "pow":
        return isinstance(args[1], torch.Tensor) and args[1].is_floating_point()
    terms = args[:2] if name in ("add", "sub", "rsub") else ()
    return name in _SPECIAL_AT_ZERO or any(map(_is_guard, terms))


def _is_guard(term: Any) -> bool:
    if isinstance(term, torch.Tensor) and term.is_floating_point() and term.shape in ((), (1,)):
        term = term.item()
    return isinstance(term, float) and 0 < abs(term) <= _GUARD


def _largest(tensor: torch.Tensor) -> float:
    return float(tensor.flatten()[tensor.double().abs().argmax()])


def _line() -> tuple[str, int]:
    """The instruction of the model that is running."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_OWN_FILES):
        frame = frame.f_back
    return frame.f_code.co_filename + frame.f_code.co_name, frame.f_lasti


def _on_gpu(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cuda


def name_of(op: Any) -> str:
    return str(op.overloadpacket.__name__).strip("_")


def lookups(name: str, args: tuple[Any, ...]) -> list[tuple[torch.Tensor, int]]:
    """The tensors by which an op picks rows, each with the number of rows that there are."""
    if name in ("embedding", "embedding_bag", "embedding_bag_forward_only"):
        return [(args[1], len(args[0]))]
    if name in ("index_select", "gather", "scatter", "scatter_add", "index_add", "index_copy"):
        return [(args[2], args[0].shape[args[1]])] if args[0].ndim else []
    if name == "index" and not any(x is not None and x.dtype == torch.bool for x in args[1]):
        pairs = zip(args[1], args[0].shape, strict=False)
        return [(indices, rows) for indices, rows in pairs if indices is not None]
    return []


def _terms(name: str, args: tuple[Any, ...]) -> int:
    """How many products each element of the result is a sum of."""
    if name == "convolution":
        return int(args[1].shape[1:].numel())
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        return int(args[1].shape[-2] if name in ("mm", "bmm") else args[1].shape[-1])
    return int(args[1].shape[-2]) if "attention" in name and args[1].ndim > 1 else 1
