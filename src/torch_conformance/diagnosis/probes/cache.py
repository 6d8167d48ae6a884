"""How probes ended, kept for the next probe of the same ops. It imports no torch."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from torch_conformance.contracts.recipe import Recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core.files import digest_of
from torch_conformance.core.functions import code_digests, split_function
from torch_conformance.core.store import Store
from torch_conformance.execution.outcome import Outcome
from torch_conformance.suite.matrix.cell import Cell

_OUTCOME = TypeAdapter(Outcome)


@dataclass(frozen=True)
class ProbeCache:
    #: Lasts as long as the run.
    folder: Path
    #: Stands for our own code, the route's tools and the machine. With it, probes outlast the run.
    tools: str | None = None

    def of_route(self, cell: Cell) -> "KnownProbes":
        options = (cell.exporter, cell.exporter_options, cell.backend, cell.backend_options)
        route = (self.tools, options, cell.axes, cell.tolerances, recipes_digest(cell.recipes))
        # What the code of a plugin or a user reads is not known, so a later run probes again.
        store = Store() if self.tools and not has_foreign_code(cell) else Store(self.folder)
        return KnownProbes(store, digest_of(route))


@dataclass(frozen=True)
class KnownProbes:
    """The outcomes on one route."""

    store: Store
    route: str

    def get(self, key: object) -> Outcome | None:
        with contextlib.suppress(ValidationError):
            return _OUTCOME.validate_json(self.store.get(digest_of((self.route, key))) or b"")
        return None

    def put(self, key: object, outcome: Outcome) -> None:
        self.store.put(digest_of((self.route, key)), _OUTCOME.dump_json(outcome))


def has_foreign_code(cell: Cell) -> bool:
    """Whether its exporter, its backend or one of its recipes is not built in."""
    classes = (type(cell.new_exporter()), type(cell.new_backend()))
    return bool(_foreign([*(one.__module__ for one in classes), *_places(cell.recipes)]))


def recipes_digest(recipes: Iterable[Recipe]) -> str:
    """Of the recipes, and of the code of those that are not built in."""
    listed = list(recipes)
    return digest_of((listed, [code_digests(place) for place in _foreign(_places(listed))]))


def _places(recipes: Iterable[Recipe]) -> Iterator[str]:
    for recipe in recipes:
        more = (recipe.form, recipe.condition) if isinstance(recipe, Rewrite) else ()
        yield from (split_function(spec)[0] for spec in (recipe.function, *more) if spec)


def _foreign(places: Iterable[str]) -> list[str]:
    return sorted({place for place in places if not place.startswith("torch_conformance.")})
