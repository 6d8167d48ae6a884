"""Choosing rows by their values, as a mixture of experts does, with no size that follows the data.

A choice takes every row, and carries a mask of those that were really chosen. Whatever is computed
from the rows carries the mask on, until a write by index applies it.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.python_code.known_values import KnownValues, around_forward, really

_ADDS = {"index_add", "index_add_", "scatter_add", "scatter_add_"}
_PUTS = {"__setitem__", "index_put", "index_put_", "index_copy", "index_copy_"}
_COMPARISONS = {"gt", "ge", "lt", "le", "eq", "ne", "__eq__", "logical_not", "__invert__", "item"}


@dataclass(frozen=True, eq=False)
class _Choice:
    #: For each dimension of the mask, every index.
    indices: tuple[Tensor, ...]
    chosen: Tensor


class _DenseRouting(KnownValues):
    def __init__(self) -> None:
        super().__init__()
        self._choice_of_mask = WeakIdKeyDictionary()
        self._choice_behind = WeakIdKeyDictionary()
        #: For `mask.any()` and the like: the mask, and the answer if all of it were set.
        self._counts = WeakIdKeyDictionary()
        self._asked_about: list[Tensor] = []

    def check(self, outputs: Any) -> None:
        if any(output in self._choice_behind for output in tensors_in(outputs)):
            raise ValueError("the model returns chosen rows, whose number follows the data")
        if any(mask not in self._choice_of_mask for mask in self._asked_about):
            raise ValueError("a branch depends on a mask that chooses no rows")

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        first = args[0] if args and isinstance(args[0], Tensor) else None
        if first is not None and first in self._counts and name in ("__bool__", "item"):
            mask, answer = self._counts[first]
            self._asked_about.append(mask)
            with really():
                return func(answer)
        finds = name in ("nonzero", "argwhere") or (
            name == "where" and len(args) + len(kwargs) == 1
        )
        if finds and first is not None:
            choice = self._choose(first)
            if name == "where" or kwargs.get("as_tuple"):
                return choice.indices
            return self.call("stack", torch.stack, (choice.indices, 1), {})
        if name == "__getitem__" or (name == "__setitem__" and self._choices(args[2])):
            args = (args[0], self._without_masks(args[1]), *args[2:])
        choices = self._choices((args, kwargs))
        if len(choices) > 1:
            raise ValueError(f"{name} combines rows from different choices")
        if choices and name in _ADDS | _PUTS and first not in self._choice_behind:
            return _write(name, func, args, kwargs, choices[0].chosen)
        results = super().call(name, func, args, kwargs)
        if choices:
            self._carry_on(name, args, results, choices[0])
        elif first is not None:
            self._note_count(name, func, args, kwargs, results)
        return results

    def _choices(self, tree: Any) -> list[_Choice]:
        found = (self._choice_behind.get(tensor) for tensor in tensors_of(tree))
        return list(dict.fromkeys(filter(None, found)))

    def _choose(self, mask: Tensor) -> _Choice:
        if mask in self._choice_behind:
            raise ValueError("rows are chosen among rows that were chosen")
        if mask not in self._choice_of_mask:
            known = super().call
            places = known("arange", torch.arange, (mask.numel(),), {"device": mask.device})
            indices = []
            for dim, size in enumerate(mask.shape):
                steps = known(
                    "floor_divide",
                    torch.floor_divide,
                    (places, math.prod(mask.shape[dim + 1 :])),
                    {},
                )
                indices.append(
                    known("remainder", torch.remainder, (steps, size), {})
                    if mask.dim() > 1
                    else places
                )
            self._choice_of_mask[mask] = choice = _Choice(tuple(indices), mask.reshape(-1).bool())
            self._choice_behind.update(dict.fromkeys(indices, choice))
        found: _Choice = self._choice_of_mask[mask]
        return found

    def _without_masks(self, index: Any) -> Any:
        items: list[Any] = []
        for item in index if isinstance(index, tuple) else (index,):
            is_mask = isinstance(item, Tensor) and item.dtype == torch.bool and item.dim()
            items += self._choose(item).indices if is_mask else [item]
        return tuple(items) if tensors_of(items) else index

    def _carry_on(self, name: str, args: Any, results: Any, choice: _Choice) -> None:
        count = choice.chosen.shape[0]
        for result in tensors_of(results):
            is_loop = name == "unbind" and len(results) == count and args[1:] in ((), (0,))
            if is_loop and result in self.known:
                # A loop over what was found becomes one over all that could be.
                continue
            if not any(size == count for size in result.shape):
                raise ValueError(f"{name} mixes the chosen rows with each other")
            self._choice_behind[result] = choice

    def _note_count(self, name: str, func: Any, args: Any, kwargs: Any, results: Any) -> None:
        if name in ("any", "sum") and len(args) == 1 and not kwargs and args[0].dtype == torch.bool:
            with really():
                self._counts[results] = (args[0], torch.tensor(True if name == "any" else 1))
        elif name in _COMPARISONS and args[0] in self._counts and args[1:] in ((), (0,)):
            mask, answer = self._counts[args[0]]
            with really():
                self._counts[results] = (mask, func(answer, *args[1:]))


def _write(name: str, func: Any, args: Any, kwargs: dict[str, Any], chosen: Tensor) -> Any:
    """The rows that were not chosen add zero, or go to a spare row."""
    target = args[0]
    if name in _ADDS:
        given = dict(zip(("dim", "index", "values"), args[1:], strict=False)) | kwargs
        values = next(given[key] for key in ("values", "source", "src") if key in given)
        dim, alpha = (
            given["dim"] % values.dim(),
            {"alpha": given["alpha"]} if "alpha" in given else {},
        )
        kept = torch.where(
            chosen.reshape(-1, *[1] * (values.dim() - dim - 1)), values, values.new_zeros(())
        )
        return func(target, dim, given["index"], kept, **alpha)
    if name.startswith("index_copy"):
        indices, values, rest = ((args[2],) if args[1] == 0 else (None,)), args[3], ()
    else:
        indices, values, rest = args[1], args[2], args[3:]
    if not isinstance(indices[0], Tensor) or indices[0].shape != chosen.shape:
        raise ValueError("chosen rows are written along another dimension than the first")
    spare = torch.cat([target, target[:1]])
    indices = (torch.where(chosen, indices[0], target.shape[0]), *indices[1:])
    if name == "__setitem__":
        spare[indices] = values
    else:
        spare = spare.index_put(indices, values, *rest, **kwargs)
    return target.copy_(spare[:-1]) if name.endswith("_") else spare[:-1]


def dense_routing(module: nn.Module) -> None:
    """Run every expert on every token, and keep the results that the router asked for."""
    around_forward(module, _DenseRouting)
