"""What depends on the order of equal values in `sort` and `topk`, which PyTorch leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from torch_conformance.tensors.comparison.call import Call, Tie
from torch_conformance.tensors.comparison.detections import in_order_of
from torch_conformance.tensors.comparison.outputs import tensors_by_path
from torch_conformance.tensors.comparison.tensors import is_inexact, same
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.observation import leaves_ties_open, name_of
from torch_conformance.tensors.reference.undefined import masked_rows, named_arguments


@dataclass
class _OtherOrder:
    """Sorts equal values by position, or with each in the place of the one before it."""

    rotated: bool
    #: For each sort that met a tie: the indices that it returned, what it sorted, and the axis.
    tied: list[tuple[torch.Tensor, torch.Tensor, int]] = field(default_factory=list)

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not leaves_ties_open(op, kwargs) or args[0].numel() < 2:
            return op(*args, **kwargs)
        given = named_arguments(op, args, kwargs)
        keys, axis, count = given["self"], given["dim"], given.get("k")
        descending = bool(given.get("largest") or given.get("descending"))
        values, order = keys.movedim(axis, -1).sort(descending=descending, stable=True)
        equals_next = torch.zeros_like(order, dtype=torch.bool)
        equals_next[..., :-1] = values[..., 1:] == values[..., :-1]
        if not equals_next[..., :count].any():
            return op(*args, **kwargs)
        if self.rotated:
            places = torch.arange(order.shape[-1], device=order.device)
            starts = torch.where(equals_next.roll(1, -1), 0, places).cummax(-1).values
            order = order.gather(-1, torch.where(equals_next, places + 1, starts))
        values, order = (one[..., :count].movedim(-1, axis).contiguous() for one in (values, order))
        self.tied.append((order.cpu().clone(), keys.cpu().clone(), axis))
        return values, order


def with_ties(eager: Eager, calls: Sequence[Call]) -> list[Call]:
    """The two other orders differ at every tied place, so one of them differs from eager's."""
    found = list(calls)
    for rotated in (False, True) if eager.observation and eager.observation.sorts else ():
        others = eager.replay(calls, order := _OtherOrder(rotated))
        if not order.tied:
            break
        found = [_marked(*pair, order) for pair in zip(found, others, strict=True)]
    return found


def with_masked_rows(eager: Eager, call: Call) -> Call:
    """Nearly every exporter attends evenly where a whole row is masked, as for a padded token.

    The elements that depend on such a row are left open, but they must be finite.
    """

    generator = torch.Generator().manual_seed(0)

    def filled(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        if (rows := masked_rows(name_of(op), op, args, kwargs)) is not None:
            first = result[0] if isinstance(result, tuple) else result
            noise = torch.rand(first.shape, generator=generator)
            first += rows * (1 + noise).to(first)
        return result

    # Among many elements, one may come back to its value by chance, but hardly three times.
    for _ in range(3):
        call = _marked(call, eager.replay([call], filled)[0], _OtherOrder(rotated=False))
    return call


def _marked(call: Call, other: Call, order: _OtherOrder) -> Call:
    expected, reordered = tensors_by_path(call.expected), tensors_by_path(other.expected)
    if expected.keys() != reordered.keys():
        return call
    ties = dict(call.ties)
    for path, tensor in in_order_of(expected, reordered).items():
        if tensor.shape == expected[path].shape and (moved := _moved(tensor, expected[path])).any():
            sort = next((one for one in order.tied if same(one[0], tensor)), None)
            tie = Tie(moved | ties[path].open if path in ties else moved)
            ties[path] = replace(tie, keys=sort[1], axis=sort[2]) if sort else tie
    return replace(call, ties=ties)


def _moved(tensor: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    if not is_inexact(tensor):
        return tensor != expected
    # A sum in another order rounds differently.
    step = torch.finfo(tensor.dtype).eps
    return ~torch.isclose(tensor, expected, max(step, 1e-5), 1e-6, equal_nan=True)
