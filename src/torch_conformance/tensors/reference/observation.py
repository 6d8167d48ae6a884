"""Watching the ops of an eager call: what it costs, and whether its result is defined."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torch_conformance.tensors.reference.undefined import broken_condition

#: Is called in place of each op, with the op and its arguments.
Handler: TypeAlias = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
REDUCED = (torch.float16, torch.bfloat16)
#: A call of more multiplications than this takes seconds on a reference model or an emulator.
COSTLY = 2e8


def intercepting(handler: Handler) -> TorchDispatchMode:
    class Mode(TorchDispatchMode):
        supports_higher_order_operators = True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            # Shielding a mode from dynamo imports it, which takes seconds.
            return "torch._dynamo" in sys.modules

        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if isinstance(func, torch._ops.OpOverload):
                return handler(func, args, kwargs or {})
            return func(*args, **(kwargs or {}))

    return Mode()  # type: ignore[no-untyped-call]


def leaves_ties_open(op: Any, kwargs: dict[str, Any]) -> bool:
    aten = torch.ops.aten
    return op in (aten.topk.default, aten.sort.default, aten.sort.stable) and not kwargs.get(
        "stable"
    )


def may_be_random(op: Any) -> bool:
    # Attention has the tag for its dropout, which is off in eval mode.
    return torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name()


@dataclass
class Observation:
    """A `Handler` that changes nothing."""

    ops: int = 0
    #: Roughly, how many multiplications the call makes.
    work: int = 0
    #: Whether any op computes in float16 or bfloat16, sorts, may draw random numbers, or is a
    #: softmax or an attention.
    reduced: bool = False
    sorts: bool = False
    draws: bool = False
    attends: bool = False
    #: The conditions of ops that the call breaks and that eager does not check.
    undefined: set[str] = field(default_factory=set)

    @property
    def costly(self) -> bool:
        return self.work > COSTLY

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__.strip("_")
        result = op(*args, **kwargs)
        if broken := broken_condition(name, op, args, kwargs, result):
            self.undefined.add(broken)
        first = result[0] if isinstance(result, tuple | list) and result else result
        self.ops += 1
        self.sorts = self.sorts or leaves_ties_open(op, kwargs)
        self.draws = self.draws or may_be_random(op)
        self.attends = self.attends or "softmax" in name or "attention" in name
        if isinstance(first, torch.Tensor) and not op.is_view:
            self.reduced = self.reduced or first.dtype in REDUCED
            self.work += first.numel() * _terms(name, args)
        return result


def _terms(name: str, args: tuple[Any, ...]) -> int:
    """How many products each element of the result is a sum of."""
    if name == "convolution":
        return int(args[1].shape[1:].numel())
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        return int(args[1].shape[-2] if name in ("mm", "bmm") else args[1].shape[-1])
    return int(args[1].shape[-2]) if "attention" in name and args[1].ndim > 1 else 1
