"""Choosing rows by their values, as a mixture of experts does, with no size that follows the data.

A choice takes every row, and keeps a mask of those that were really chosen, until a write by
index applies it. Code that the model skips when nothing is chosen always runs.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.contracts.flattening import map_tensors, numbers_as_tensors, tensors_in
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.internals import is_exporting, really, version_of
from torch_conformance.recipes.python_code.known_values import KnownValues
from torch_conformance.recipes.python_code.rows import Along, RowCount, Rows, SpareRowsShow, caller
from torch_conformance.tensors.reference.state import Snapshot

_ADDS = {"index_add", "index_add_", "scatter_add", "scatter_add_"}
_PUTS = {"__setitem__", "index_put", "index_put_", "index_copy", "index_copy_"}
_COMPARISONS = {"gt", "ge", "lt", "le", "eq", "ne", "__eq__", "logical_not", "__invert__"}
_ARITHMETIC = {"add", "sub", "mul", "div", "add_", "sub_", "mul_", "div_", "__rdiv__", "__rsub__"}


@dataclass(frozen=True)
class _Question:
    """A place where the model asks whether any row was chosen, or loops over those that were."""

    file: str
    line: int
    #: For a loop, which of its turns.
    turn: int | None = None


class _Choice:
    def __init__(self, mask: Tensor, routing: "_DenseRouting") -> None:
        self.mask, self._routing, self.version = mask, routing, version_of(mask)
        # A copy, as the model may go on to change the mask.
        self.chosen, self.count = mask.reshape(-1).bool().clone(), mask.numel()
        #: For each dimension of the mask, every index. Empty until rows are taken.
        self.indices: tuple[Tensor, ...] = ()
        self.was_asked_about = self.is_skipped = False

    def has_rows(self) -> bool:
        self.was_asked_about = True
        if self._routing.is_on_trial():
            with really():
                self.mask.zero_(), self.chosen.zero_()
            self.version, self.is_skipped = version_of(self.mask), self._routing.skips
        return not self.is_skipped


class _Found:
    """The places that a mask holds. A loop gets every place, and its turns' writes are masked."""

    def __init__(self, items: Sequence[Any], choice: _Choice, routing: "_DenseRouting") -> None:
        self._items, self._choice, self._routing = items, choice, routing

    def __bool__(self) -> bool:
        return self._choice.has_rows()

    def __iter__(self) -> Iterator[Any]:
        routing, writes = self._routing, self._routing.writes
        for turn, item in enumerate(self._items):
            if turn in (0, len(self._items) - 1) and routing.is_on_trial(turn):
                self._choice.chosen[turn] = False
                if routing.skips:
                    continue
            routing.turns[self] = (self._choice, turn)
            try:
                yield item
            finally:
                del routing.turns[self]
        if routing.writes == writes and not routing.skips:
            # As in `list(found)`, after which nothing says which of the places were found.
            raise SpareRowsShow("a loop over the places that a mask holds writes no chosen rows")


class _DenseRouting(Rows):
    """With a `trial`, nothing is chosen there. With `skips` too, the model is told so."""

    def __init__(self, trial: _Question | None = None, skips: bool = False) -> None:
        super().__init__()
        self._trial, self.skips = trial, skips
        self.questions: list[_Question] = []
        #: The turn that each running loop has reached.
        self.turns: dict[_Found, tuple[_Choice, int]] = {}
        self.writes = 0
        self._choices: list[_Choice] = []
        #: For `mask.any()` and the like: the choice, and the value without and with chosen rows.
        self._counts = WeakIdKeyDictionary()

    def is_on_trial(self, turn: int | None = None) -> bool:
        frame = caller()
        question = _Question(frame.f_code.co_filename, frame.f_lineno, turn)
        if question in self.questions:
            return False
        self.questions.append(question)
        return question == self._trial

    def finish(self, outputs: Any) -> Any:
        if any(one.was_asked_about and not one.indices for one in self._choices):
            raise SpareRowsShow("a branch depends on a mask that chooses no rows")
        return super().finish(outputs)

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        first = args[0] if args and isinstance(args[0], Tensor) else None
        if first is not None and first in self._counts and name in ("__bool__", "item"):
            mask, answers = self._counts[first]
            if name == "item" and answers.dtype != torch.bool:
                return RowCount(self._choice_of(mask))
            has_rows = self._choice_of(mask).has_rows()
            with really():
                return bool(answers[int(has_rows)])
        finds = name in ("nonzero", "argwhere") or (
            name == "where" and len(args) + len(kwargs) == 1
        )
        if finds and first is not None:
            indices = self._indices(first)
            if name == "where" or kwargs.get("as_tuple"):
                return indices
            return self.call("stack", torch.stack, (indices, 1), {})
        if name == "__getitem__" or (name == "__setitem__" and self.groups_in(args[2])):
            args = (args[0], self._without_masks(args[1]), *args[2:])
        if name in _ARITHMETIC:
            args = [_counted(one) if isinstance(one, RowCount) else one for one in args]
        groups = self.groups_in((args, kwargs))
        if len(groups) == 1 and first is not None:
            if name in _ADDS | _PUTS and first not in self.rows:
                return self._write(name, func, args, kwargs, groups[0])
            is_loop = name == "tolist" or (name == "unbind" and args[1:] in ((), (0,)))
            if is_loop and not kwargs and first in self.known and self.rows[first].dim == 0:
                return _Found(KnownValues.call(self, name, func, args, kwargs), groups[0], self)
        results = super().call(name, func, args, kwargs)
        if first is not None and not groups and not kwargs:
            self._note_count(name, func, args, results)
        return results

    def _choice_of(self, mask: Tensor) -> _Choice:
        if mask in self.rows:
            raise SpareRowsShow("rows are chosen among rows that were chosen")
        for choice in reversed(self._choices):
            if choice.mask is mask and choice.version == version_of(mask):
                return choice
        self._choices.append(_Choice(mask, self))
        return self._choices[-1]

    def _indices(self, mask: Tensor) -> tuple[Tensor, ...]:
        choice = self._choice_of(mask)
        if not choice.indices:

            def known(name: str, *args: Any, **kwargs: Any) -> Any:
                return KnownValues.call(self, name, getattr(torch, name), args, kwargs)

            places = known("arange", choice.count, device=mask.device)
            choice.indices = (places,)
            if mask.dim() > 1:
                steps = (math.prod(mask.shape[dim + 1 :]) for dim in range(mask.dim()))
                choice.indices = tuple(
                    known("remainder", known("floor_divide", places, step), size)
                    for step, size in zip(steps, mask.shape, strict=True)
                )
            for index in choice.indices:
                self.rows[index] = Along(choice, 0)
        return choice.indices

    def _without_masks(self, index: Any) -> Any:
        items: list[Any] = []
        for item in index if isinstance(index, tuple) else (index,):
            is_mask = isinstance(item, Tensor) and item.dtype == torch.bool and item.dim()
            items += self._indices(item) if is_mask else [item]
        return tuple(items) if tensors_of(items) else index

    def _note_count(self, name: str, func: Any, args: Any, results: Any) -> None:
        if name in ("any", "sum") and len(args) == 1 and args[0].dtype == torch.bool:
            with really():
                self._counts[results] = (args[0], torch.tensor([0, 1], dtype=results.dtype))
        elif name in _COMPARISONS and args[0] in self._counts and all(map(_is_zero, args[1:])):
            mask, answers = self._counts[args[0]]
            with really():
                self._counts[results] = (mask, func(answers, *args[1:]))

    def _write(self, name: str, func: Any, args: Any, kwargs: Any, choice: _Choice) -> Any:
        """The rows that were not chosen add zero, or go to a spare row."""
        target, chosen = args[0], choice.chosen
        self.writes += 1
        for loop, turn in self.turns.values():
            chosen = torch.logical_and(chosen, loop.chosen[turn : turn + 1])
        self._forget([target] if name.endswith("_") else [])
        if name in _ADDS:
            given = dict(zip(("dim", "index", "values"), args[1:], strict=False)) | kwargs
            values = next(given[key] for key in ("values", "source", "src") if key in given)
            if values not in self.rows or given["index"] not in self.rows:
                raise SpareRowsShow(f"{name} is given chosen rows and other ones")
            after = values.dim() - self.rows[values].dim - 1
            kept = torch.where(chosen.reshape(-1, *[1] * after), values, values.new_zeros(()))
            alpha = {"alpha": given["alpha"]} if "alpha" in given else {}
            return func(target, given["dim"], given["index"], kept, **alpha)
        if name.startswith("index_copy"):
            indices, values, rest = ((args[2],) if args[1] == 0 else (None,)), args[3], ()
        else:
            indices, values, rest = args[1], args[2], args[3:]
        indices = indices if isinstance(indices, tuple | list) else (indices,)
        if (
            not isinstance(indices[0], Tensor)
            or indices[0] not in self.rows
            or indices[0].dim() > 1
        ):
            raise SpareRowsShow("chosen rows are written along another dimension than the first")
        spare = torch.cat([target, target[:1]])
        # The spare row must not shift an index that counts from the end.
        rows = indices[0]
        if not any(rows is index for index in choice.indices):
            rows = torch.where(rows < 0, rows + target.shape[0], rows)
        indices = (torch.where(chosen, rows, target.shape[0]), *indices[1:])
        if name == "__setitem__":
            spare[indices] = values
        else:
            spare = spare.index_put(indices, values, *rest, **kwargs)
        return target.copy_(spare[:-1]) if name.endswith("_") else spare[:-1]


def _is_zero(value: Any) -> bool:
    return type(value) is int and value == 0


def _counted(count: RowCount) -> Tensor:
    assert isinstance(count.group, _Choice)
    return count.group.chosen.sum() * count.factor


def _try_empty_choices(module: nn.Module, call: Callable[[], Any]) -> None:
    """At each question, the code for chosen rows must do with no rows what skipping it does."""
    before = Snapshot(module)

    def results(routing: _DenseRouting) -> list[Tensor]:
        try:
            with routing, torch.no_grad():
                return [one.clone() for one in tensors_in(numbers_as_tensors(call()))]
        finally:
            before.restore()

    results(plain := _DenseRouting())
    for question in plain.questions:
        dense = results(_DenseRouting(question))
        try:
            skipped = results(_DenseRouting(question, skips=True))
        except AssertionError:
            # The model insists on rows, so it has no answer without them.
            continue
        try:
            torch.testing.assert_close(dense, skipped, rtol=1e-6, atol=0, equal_nan=True)
        except AssertionError:
            raise SpareRowsShow(
                f"what the model does at {question.file}:{question.line} when no rows are chosen "
                "differs from running its code on no rows"
            ) from None


def dense_routing(module: nn.Module) -> None:
    """Run every expert on every token, and keep the results that the router asked for.

    The first call with real tensors also checks that an expert with no rows changes nothing.
    """
    forward, is_tried = module.forward, False

    @functools.wraps(forward)
    def routed(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_tried

        def on_copies() -> Any:
            copies, keywords = map_tensors(torch.clone, (args, kwargs))
            return forward(*copies, **keywords)

        if not (is_tried or is_exporting()):
            _try_empty_choices(module, on_copies)
            is_tried = True
        with _DenseRouting() as routing:
            outputs = forward(*args, **kwargs)
        return routing.finish(outputs)

    module.forward = routed
