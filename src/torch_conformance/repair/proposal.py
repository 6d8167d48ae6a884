"""What the search asks of a worker, and what comes back. It imports no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core.record import Blocker, Result
from torch_conformance.core.vocabulary import Stage
from torch_conformance.core.wording import layer_text
from torch_conformance.diagnosis.probes.cache import ProbeCache


@dataclass(frozen=True)
class Step:
    """A recipe, and how sure the search is that the cell needs it."""

    recipe: Recipe
    #: The stage of the failure that it removes.
    stage: Stage
    #: That failure was an error, which no later op can hide, and was seen to go.
    needed: bool = False
    #: The op that it was seen to repair.
    blocker: Blocker | None = None


@dataclass(frozen=True)
class Unrepaired:
    """An op that fails alone, in every form that was tried."""

    blocker: Blocker
    signature: str
    stage: Stage
    tried: tuple[str, ...]

    def explanation(self) -> str:
        blocker = self.blocker
        place = f" in {layer_text(blocker.module)}" if blocker.module else ""
        place += f" at {blocker.source}" if blocker.source else ""
        tried = f"Tried: {', '.join(self.tried)}." if self.tried else "No rewrite applies to it."
        return f"{blocker.op}({', '.join(blocker.arguments)}){place}: {blocker.detail}. {tried}"


@dataclass(frozen=True)
class Request:
    result: Result
    #: The recipes that may be added.
    recipes: tuple[Recipe, ...]
    #: The signatures of the ops that an earlier round could not repair.
    hopeless: frozenset[str]
    seconds: float
    cache: ProbeCache


@dataclass
class Proposal:
    steps: list[Step] = field(default_factory=list)
    #: False where probes have shown that the steps repair something.
    is_guess: bool = False
    unrepaired: list[Unrepaired] = field(default_factory=list)
    #: Every op that was seen to fail.
    ops: list[str] = field(default_factory=list)
    #: What else may be in the way, as texts for `Recipe.removes`.
    suspicions: list[str] = field(default_factory=list)
    out_of_time: bool = False


def matching(recipes: Iterable[Recipe], texts: Sequence[str], stage: Stage | None) -> list[Recipe]:
    """The recipes that say they remove one of `texts`, and that act early enough to do so."""
    earliest = {Point.OPTIONS: Stage.CONVERT, Point.IR: Stage.COMPILE}
    return [
        recipe
        for recipe in recipes
        if (stage or Stage.BUILD).position >= earliest.get(recipe.point, Stage.EXPORT).position
        and any(fnmatchcase(text, pattern) for text in texts for pattern in recipe.removes)
    ]


def extended(recipes: Sequence[Recipe], more: Iterable[Recipe]) -> tuple[Recipe, ...]:
    """In the order in which they act, and without those whose work another does too."""
    chosen = list(dict.fromkeys([*recipes, *more]))
    included = {name for recipe in chosen for name in recipe.includes}
    kept = (recipe for recipe in chosen if recipe.name not in included)
    return tuple(sorted(kept, key=lambda recipe: list(Point).index(recipe.point)))
