"""Arguments that eager PyTorch accepts, though another implementation may give another result."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import torch

#: The ops that make a NaN of a value outside their domain, which a later op may hide.
_PARTIAL = {"log", "log2", "log10", "log1p", "sqrt", "rsqrt", "pow", "div", "acos", "asin", "atanh"}


def named_arguments(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    defaults = {argument.name: argument.default_value for argument in op._schema.arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | kwargs


def broken_condition(
    name: str, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any
) -> str | None:
    """`name` is the op's, without underscores at its ends."""
    if name in _PARTIAL and result.layout == torch.strided and result.isnan().any():
        return f"{name} gives NaN"
    if name in _CONDITIONS:
        holds, broken = _CONDITIONS[name]
        return None if holds(named_arguments(op, args, kwargs)) else broken
    return None


def _fits_integers(given: dict[str, Any]) -> bool:
    values, dtype = given["self"], given["dtype"]
    if dtype in (None, torch.bool) or dtype.is_floating_point or dtype.is_complex:
        return True
    if not values.is_floating_point() or values.layout != torch.strided:
        return True
    span, wide = torch.iinfo(dtype), values.double()
    return bool(((wide > span.min - 1.0) & (wide < span.max + 1.0)).all())


def _clear_order(given: dict[str, Any], *, largest: bool, count: int | None) -> bool:
    """Whether rounding could not reorder the first `count` values. It leaves zeros as they are."""
    values = given["self"]
    if not values.is_floating_point() or values.numel() < 2 or "dim" not in given:
        return True
    rows = values.flatten() if given["dim"] is None else values.movedim(given["dim"], -1)
    kept = rows.shape[-1] if count is None else min(count + 1, rows.shape[-1])
    ranked = rows.topk(kept, largest=largest).values.double()
    sizes, steps = ranked[..., 1:].abs(), 2 if values.itemsize == 2 else 16
    return not (ranked.diff().abs() < steps * torch.finfo(values.dtype).eps * sizes).any()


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
    """Rounding does not decide a row of minus infinity: see `ties.with_masked_rows`."""
    if scores is None or not scores.numel():
        return True
    peaks = scores.amax(axis)
    return not ((peaks < -1e3) & peaks.isfinite()).any()


def masked_rows(name: str, op: Any, args: Any, kwargs: Any) -> torch.Tensor | None:
    """The rows that an attention masks wholly, of which PyTorch makes zeros."""
    if name != "safe_softmax" and not name.startswith("scaled_dot_product"):
        return None
    given = named_arguments(op, args, kwargs)
    key = next((key for key in ("attn_mask", "attn_bias", "self") if key in given), "")
    if (scores := given.get(key)) is None or not scores.numel():
        return None
    rows = scores.amax(given.get("dim", -1), keepdim=True).isneginf()
    return rows if rows.any() else None


def _upright(boxes: torch.Tensor) -> bool:
    return bool((boxes[:, -2:] >= boxes[:, -4:-2]).all() and (boxes >= 0).all())


_Condition: TypeAlias = tuple[Callable[[dict[str, Any]], bool], str]
_OFFSETS: _Condition = (_valid_offsets, "EmbeddingBag's offsets are out of order")
_WRITES: _Condition = (_writes_once, "one element is written twice")
_MASKED, _BOXES = "a row of a softmax is wholly masked", "a box is inverted or outside the image"
_NEAR_TIE = "rounding decides the order of two values"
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
    "to_copy": (_fits_integers, "a float does not fit the integer type that it is cast to"),
    **dict.fromkeys(("argmax", "max"), (partial(_clear_order, largest=True, count=1), _NEAR_TIE)),
    **dict.fromkeys(("argmin", "min"), (partial(_clear_order, largest=False, count=1), _NEAR_TIE)),
    "sort": (partial(_clear_order, largest=True, count=None), _NEAR_TIE),
    "topk": (
        lambda given: _clear_order(given, largest=given["largest"], count=given["k"]),
        _NEAR_TIE,
    ),
}
