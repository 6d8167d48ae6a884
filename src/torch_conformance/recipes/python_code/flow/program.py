"""What a model does on all of its paths. No step writes in place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import sympy
import torch

#: A number or a sympy expression. A symbol has the name of the `Var` that holds its value, or else
#: it is a dynamic size of the inputs.
Expr: TypeAlias = Any
#: The ops of steps that are not PyTorch's. A fact is a question's answer, and computes nothing.
NUMBER, RESIZED, KEPT, FACT, RELIES = "number", "resized", "kept", "fact", "relies"
#: Ends the name of a value of a loop's body, for all of its turns stacked.
TURNS = ":turns"
_Function = TypeVar("_Function", bound=Callable[..., Any])


class CannotFollow(BaseException):
    """The model does something that has no place in a graph. Its own `except` must not see this."""


class OpTable(dict[str, Callable[..., Any]]):
    """A function for each name of an op."""

    def add(self, *names: str) -> Callable[[_Function], _Function]:
        def register(function: _Function) -> _Function:
            self.update(dict.fromkeys(names, function))
            return function

        return register


class Place(NamedTuple):
    """The model's lines and modules that are running, outermost first."""

    frames: tuple[tuple[str, int], ...] = ()
    modules: tuple[tuple[str, type], ...] = ()

    def __str__(self) -> str:
        return "".join(f"{Path(file).name}:{line}" for file, line in self.frames[-1:]) or "forward"


@dataclass(frozen=True)
class Var:
    name: str
    dtype: torch.dtype
    shape: tuple[Expr, ...]
    device: torch.device
    #: How many questions had been answered when it was made.
    depth: int = 0


@dataclass(frozen=True, eq=False)
class Step:
    op: Any
    #: Every argument of the op's schema.
    args: Sequence[Any]
    results: Sequence[Var | None]
    place: Place = field(default_factory=Place)
    #: Whether the model has called this very op.
    is_models: bool = False


@dataclass(frozen=True, eq=False)
class Check:
    """The file refuses a call for which the condition is false."""

    condition: Expr
    reason: str
    #: What PyTorch has taken for true, if it has worked out later shapes on the strength of it.
    assumed: Expr = None


@dataclass(frozen=True, eq=False)
class Block:
    steps: Sequence["Item"]
    results: Sequence[Var]


@dataclass(frozen=True, eq=False)
class Branch:
    condition: Expr
    #: If it is true, and if it is false.
    sides: tuple[Block, Block]
    results: Sequence[Var]
    place: Place


@dataclass(frozen=True, eq=False)
class Loop:
    """At least one turn, with `index` counting up from `start`."""

    index: Var
    start: int
    count: Expr
    body: Sequence["Item"]
    #: What the body reads, its value in the first turn, and what has its value for the next turn.
    carried: Sequence[tuple[Var, Var, Var]]
    place: Place
    #: The body's values that are read afterwards: those of the last turn, and those of every turn.
    last: Sequence[Var] = ()
    stacked: Sequence[Var] = ()


Item: TypeAlias = Step | Check | Branch | Loop


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, list | tuple):
        return [mapped(function, one) for one in tree]
    return function(tree)


def flat(tree: Any) -> Iterator[Any]:
    if isinstance(tree, list | tuple):
        for one in tree:
            yield from flat(one)
    else:
        yield tree


def symbols_in(tree: Any) -> set[sympy.Symbol]:
    """Those in shapes too."""
    found: set[sympy.Symbol] = set()
    for leaf in flat(tree):
        for one in leaf.shape if isinstance(leaf, Var) else [leaf]:
            found |= one.free_symbols if isinstance(one, sympy.Basic) else set()
    return found


def names_in(tree: Any) -> set[str]:
    names = {leaf.name for leaf in flat(tree) if isinstance(leaf, Var)}
    return names | {symbol.name for symbol in symbols_in(tree)}


def made_by(item: Item) -> list[Var]:
    if isinstance(item, Loop):
        own = [item.index, *(var for one in item.body for var in made_by(one))]
        return own + [stack_of(var, item.count) for var in own]
    return [] if isinstance(item, Check) else [var for var in item.results if var]


def stack_of(var: Var, count: Expr) -> Var:
    return replace(var, name=var.name + TURNS, shape=(count, *var.shape))


def read_by(steps: Sequence[Item], results: Any = ()) -> set[str]:
    """The names that these steps take from outside."""
    names = names_in(results)
    for item in reversed(steps):
        names -= {var.name for var in made_by(item)}
        names |= _reads(item)
    return names


def _reads(item: Item) -> set[str]:
    if isinstance(item, Step):
        return names_in([item.args, [var.shape for var in item.results if var]])
    if isinstance(item, Check):
        return names_in(item.condition)
    if isinstance(item, Branch):
        sides = (read_by(side.steps, side.results) for side in item.sides)
        return names_in(item.condition).union(*sides)
    inside = read_by(item.body, [after for _, _, after in item.carried])
    inside -= {item.index.name, *(own.name for own, _, _ in item.carried)}
    return inside | names_in([item.count, [first for _, first, _ in item.carried]])


def all_items(steps: Sequence[Item]) -> Iterator[Item]:
    for item in steps:
        yield item
        if isinstance(item, Branch):
            for side in item.sides:
                yield from all_items(side.steps)
        elif isinstance(item, Loop):
            yield from all_items(item.body)


def pruned(steps: Sequence[Item], results: Any) -> list[Item]:
    """Without what neither the results nor a check needs."""
    kept: list[Item] = []
    needed = names_in(results)
    for item in reversed(steps):
        own = {var.name for var in made_by(item)}
        if not needed & own and not any(isinstance(one, Check) for one in all_items([item])):
            continue
        if isinstance(item, Branch):
            wanted = [at for at, var in enumerate(item.results) if var.name in needed]
            sides = []
            for side in item.sides:
                values = [side.results[at] for at in wanted]
                sides.append(Block(pruned(side.steps, values), values))
            item = replace(
                item, sides=(sides[0], sides[1]), results=[item.results[at] for at in wanted]
            )
        elif isinstance(item, Loop):
            inside = [item.index, *(var for one in item.body for var in made_by(one))]
            last = [var for var in inside if var.name in needed]
            stacked = [var for var in inside if var.name + TURNS in needed]
            body = pruned(item.body, [last, stacked, [after for _, _, after in item.carried]])
            item = replace(item, body=body, last=last, stacked=stacked)
        kept.append(item)
        needed = (needed - own) | _reads(item)
    return kept[::-1]
