"""Watching the ops of an eager call: what it costs, and whether its result is defined."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch.utils._python_dispatch import TorchDispatchMode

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


def named_arguments(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    defaults = {argument.name: argument.default_value for argument in op._schema.arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | kwargs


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
        if name in _CONDITIONS:
            holds, broken = _CONDITIONS[name]
            if not holds(named_arguments(op, args, kwargs)):
                self.undefined.add(broken)
        result = op(*args, **kwargs)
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


def _ascends(values: torch.Tensor) -> bool:
    return bool((values[..., 1:] >= values[..., :-1]).all())


def _valid_offsets(given: dict[str, Any]) -> bool:
    offsets, count = given["offsets"], len(given["indices"])
    ends = not given["include_last_offset"] or offsets[-1:].eq(count).all()
    return _ascends(offsets) and bool(ends and offsets[:1].eq(0).all() and (offsets <= count).all())


def _writes_once(given: dict[str, Any]) -> bool:
    if given.get("accumulate") or given.get("reduce") or "value" in given:
        return True
    if "indices" not in given:
        index = torch.atleast_1d(given["index"])
        axis = given["dim"] if index.ndim > 1 else 0
        return not (index.sort(axis).values.diff(dim=axis) == 0).any()
    indices = [one for one in given["indices"] if one is not None]
    if given["values"].numel() == 1 or any(one.dtype == torch.bool for one in indices):
        return True
    places = torch.stack([one.flatten() for one in torch.broadcast_tensors(*indices)], dim=1)
    return not len(places) or len(places.unique(dim=0)) == len(places)


def _some_unmasked(scores: torch.Tensor | None, axis: int) -> bool:
    return scores is None or not scores.numel() or not (scores.amax(axis) < -1e3).any()


def _upright(boxes: torch.Tensor) -> bool:
    return bool((boxes[:, -2:] >= boxes[:, -4:-2]).all() and (boxes >= 0).all())


_Condition: TypeAlias = tuple[Callable[[dict[str, Any]], bool], str]
_OFFSETS: _Condition = (_valid_offsets, "EmbeddingBag's offsets are out of order")
_WRITES: _Condition = (_writes_once, "one element is written twice")
_MASKED, _BOXES = "a row of a softmax is wholly masked", "a box is inverted or outside the image"
_SOFTMAX: _Condition = (lambda given: _some_unmasked(given["self"], given["dim"]), _MASKED)
_CONDITIONS: dict[str, _Condition] = {
    **dict.fromkeys(("embedding_bag", "embedding_bag_forward_only"), _OFFSETS),
    **dict.fromkeys(("scatter", "index_copy", "index_put"), _WRITES),
    **dict.fromkeys(("softmax", "safe_softmax", "log_softmax"), _SOFTMAX),
    "scaled_dot_product_flash_attention_for_cpu": (
        lambda given: _some_unmasked(given["attn_mask"], -1),
        _MASKED,
    ),
    "scaled_dot_product_efficient_attention": (
        lambda given: _some_unmasked(given["attn_bias"], -1),
        _MASKED,
    ),
    "searchsorted": (
        lambda given: given["sorter"] is not None or _ascends(given["sorted_sequence"]),
        "searchsorted's sequence is not sorted",
    ),
    "bucketize": (
        lambda given: _ascends(given["boundaries"]),
        "bucketize's boundaries are not sorted",
    ),
    "nms": (lambda given: _upright(given["dets"]), _BOXES),
    **dict.fromkeys(("roi_align", "roi_pool"), (lambda given: _upright(given["rois"]), _BOXES)),
}
