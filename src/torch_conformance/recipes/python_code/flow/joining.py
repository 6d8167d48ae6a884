"""Bringing the two sides of a branch together again, so that what follows exists once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy
import torch

from torch_conformance.contracts.flattening import leaves
from torch_conformance.recipes.python_code.flow import numbers
from torch_conformance.recipes.python_code.flow.matching import Match
from torch_conformance.recipes.python_code.flow.program import (
    NUMBER,
    RESIZED,
    Block,
    Branch,
    CannotFollow,
    Check,
    Item,
    Step,
    Var,
    all_items,
    flat,
    made_by,
    mapped,
    names_in,
    symbols_in,
)
from torch_conformance.recipes.python_code.flow.run import Path, Question, Survey


@dataclass(frozen=True)
class Results:
    #: The model's outputs, for their structure.
    outputs: Any
    #: By the position of an output, or by the name of an input or a buffer that was written.
    values: dict[int | str, Var]
    #: The attributes of modules that the call has changed, and that a later call may read.
    state: frozenset[str] = frozenset()


@dataclass
class Side:
    """As far as it has been followed. `end` is that of the stretch at `path`, or its `Results`."""

    path: Path
    end: Any
    steps: list[Item] = field(default_factory=list)


def at_question(
    survey: Survey, fork: Question, path: Path, sides: Sequence[Side], run: Callable[[Path], Side]
) -> Side | None:
    """Where Python stands at the same place with the same state, one side goes on for both.

    The values in which they differ keep their names on that side.
    """
    match, (ours, theirs) = Match(survey.holders), sides
    # Python also holds values on its stack, which show only in what it does from here on.
    while isinstance(ours.end, Question):
        if not isinstance(theirs.end, Question) or ours.end.sites != theirs.end.sites:
            return None
        if not match.values(*([one.end.condition, one.end.state] for one in (ours, theirs))):
            return None
        ours, theirs = (run((*one.path, True)) for one in (ours, theirs))
        if type(ours.end) is not type(theirs.end) or not match.steps(ours.steps, theirs.steps):
            return None
    if isinstance(ours.end, Results) and not match.values(ours.end.values, theirs.end.values):
        return None
    pairs = []
    for pair in dict.fromkeys(match.pairs):
        later = [var.depth - len(side.path) for var, side in zip(pair, sides, strict=True)]
        ends = [survey.ends.get(numbers.symbol_of(var)) for var in pair]
        if all(ends) and not Match(survey.holders).values(*ends):
            return None
        if max(later) > 0:
            if later[0] != later[1] or len({var.name.partition(".")[2] for var in pair}) > 1:
                return None
        elif pair[0].name != pair[1].name:
            if pair[0].shape != pair[1].shape:
                return None
            pairs.append(pair)
    pairs = list({(a.name, b.name): (a, b) for a, b in pairs}.values())
    for at, side in enumerate(sides):
        own = [pair[at] for pair in pairs]
        is_new = len({var.name for var in own if var.depth > len(path)}) == len(own)
        if is_new and _assumed(side) <= _assumed(sides[1 - at]):
            steps, values = _Join(survey, fork, path, sides).of(pairs)
            steps += [Step(RESIZED, [value], [var]) for value, var in zip(values, own, strict=True)]
            return Side(side.path, side.end, steps)
    return None


def _assumed(side: Side) -> set[Any]:
    """What PyTorch has taken for true of the sizes from before this side, and still does."""
    items = list(all_items(side.steps))
    own = {var.name for item in items for var in made_by(item)}
    assumed = {one.assumed for one in items if isinstance(one, Check) and one.assumed is not None}
    return {one for one in assumed if not names_in(one) <= own}


def at_end(survey: Survey, fork: Question, path: Path, sides: Sequence[Side]) -> Side:
    """For two sides that have both returned."""
    first, second = (side.end for side in sides)
    if _structure(first.outputs) != _structure(second.outputs):
        raise CannotFollow(f"the sides of the branch at {fork.place} return other things")
    if names := ", ".join(sorted(first.state ^ second.state)):
        raise CannotFollow(f"only one side of the branch at {fork.place} sets {names}")
    keys = list(first.values | second.values)
    pairs = [
        [one.values.get(key) or survey.sources[str(key)][0] for one in (first, second)]
        for key in keys
    ]
    steps, values = _Join(survey, fork, path, sides).of(pairs)
    return Side(
        path, Results(first.outputs, dict(zip(keys, values, strict=True)), first.state), steps
    )


class _Join:
    """The last steps that two sides have in common come after the choice between them."""

    def __init__(self, survey: Survey, fork: Question, path: Path, sides: Sequence[Side]) -> None:
        self._survey, self._fork, self._path = survey, fork, path
        self._steps = [list(side.steps) for side in sides]
        self._makers = [
            {var.name: (at, item) for at, item in enumerate(side.steps) for var in made_by(item)}
            for side in sides
        ]
        self._joined: dict[tuple[str, str], Var] = {}
        self._chosen: list[tuple[Var, Var, Var]] = []
        self._names = 0

    def of(self, pairs: Sequence[Sequence[Var]]) -> tuple[list[Item], list[Var]]:
        """The steps, and the value that they give for each pair."""
        shared = self._shared_steps(list(pairs))
        after: list[Item] = []
        for ours, theirs in shared:
            supply = iter(flat(theirs.args))
            args = mapped(lambda x, supply=supply: self._join(x, next(supply)), ours.args)  # type: ignore[misc]
            results = [var and self._new(var) for var in ours.results]
            for a, b, var in zip(ours.results, theirs.results, results, strict=True):
                if a and b and var:
                    self._joined[a.name, b.name] = var
            after.append(replace(ours, args=args, results=results))
        values = [self._join(*pair) for pair in pairs]
        blocks = [Block(self._steps[at], [one[at] for one in self._chosen]) for at in (0, 1)]
        branch = Branch(
            self._fork.condition,
            (blocks[0], blocks[1]),
            [x[2] for x in self._chosen],
            self._fork.place,
        )
        return [branch, *after], values

    def _shared_steps(self, waiting: list[Any]) -> list[tuple[Step, Step]]:
        found: dict[tuple[int, int], tuple[Step, Step]] = {}
        while waiting:
            a, b = waiting.pop()
            at, ours = self._makers[0].get(a.name, (0, None))
            other, theirs = self._makers[1].get(b.name, (0, None))
            if (at, other) in found or not isinstance(ours, Step) or not isinstance(theirs, Step):
                continue
            match = Match(self._survey.holders)
            own = {one.name for one in symbols_in([ours.args, ours.results, theirs.args])}
            if any(own & makers.keys() for makers in self._makers) or not match.steps(
                [ours], [theirs]
            ):
                continue
            pairs = [pair for pair in match.pairs if pair[0].name != pair[1].name]
            # To choose between two layers' weights would keep them from being constants.
            is_weight = any(
                var.name in self._survey.sources and var.name.startswith("held")
                for var in flat(pairs)
            )
            same_sizes = symbols_in([ours.args, ours.results]) == symbols_in(
                [theirs.args, theirs.results]
            )
            if same_sizes and not is_weight:
                found[at, other] = (ours, theirs)
                waiting += pairs
        return [found[key] for key in sorted(found)]

    def _new(self, like: Var) -> Var:
        self._names += 1
        name = f"{self._survey.serials[self._path]}.joined{self._names}"
        return replace(like, name=name, depth=len(self._path))

    def _join(self, a: Any, b: Any) -> Any:
        if not isinstance(a, Var) or a.name == b.name:
            return a
        if (a.name, b.name) not in self._joined:
            if (a.dtype, len(a.shape)) != (b.dtype, len(b.shape)):
                raise CannotFollow(
                    f"the sides of the branch at {self._fork.place} return tensors of other "
                    "types or ranks"
                )
            shape = tuple(self._size(*sizes, a) for sizes in zip(a.shape, b.shape, strict=True))
            self._joined[a.name, b.name] = var = self._new(replace(a, shape=shape))
            self._chosen.append((a, b, var))
        return self._joined[a.name, b.name]

    def _size(self, a: Any, b: Any, like: Var) -> Any:
        if a == b:
            return a
        if not numbers.follows_data([self._fork.condition, a, b]):
            size = numbers.chosen(self._fork.condition, a, b, self._survey.ends)
            if size is not None:
                return size
        if (key := (f"size {a}", f"size {b}")) not in self._joined:
            counts = [self._new(Var("", torch.int64, (), like.device)) for _ in range(3)]
            for steps, size, var in zip(self._steps, (a, b), counts, strict=False):
                steps.append(Step(NUMBER, [size], [var]))
            self._chosen.append((counts[0], counts[1], counts[2]))
            self._joined[key] = counts[2]
            self._survey.holders[numbers.symbol_of(counts[2])] = counts[2]
            # The replay knows how much room it has taken.
            self._survey.ends[numbers.symbol_of(counts[2])] = (sympy.S.Zero, numbers.ANY[1])
        return numbers.symbol_of(self._joined[key])


def _structure(outputs: Any) -> list[Any]:
    return [(path, torch.is_tensor(leaf) or leaf) for path, leaf in leaves(outputs)]
