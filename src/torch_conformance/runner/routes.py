"""Choosing a route to a backend, for `check` and `ship` alike."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.core.record import CellKey, Result
from torch_conformance.core.vocabulary import THROUGH, Stage
from torch_conformance.runner.cells import CellRunner, can_be_repaired, lacks_blockers
from torch_conformance.suite.matrix.cell import Cell

Tried = tuple[Cell, Result]


def steps_from_program(cell: Cell) -> int:
    """Exporters are preferred in this order: a tracer sees least, and takes no rewrites."""
    exporter = registry.exporter_class(cell.exporter)
    return 0 if exporter.makes == "export" else 1 if exporter.starts_from else 2


def target_of(key: CellKey) -> tuple[str, ...]:
    """A backend with a value for each axis: what any one exporter is enough to reach."""
    return (key.backend, *key.axis_values())


def stops_every_route(result: Result) -> bool:
    """Whether the model itself, and not this route, is what does not work."""
    return result.stage in (Stage.BUILD, Stage.REFERENCE)


def worth_a_search(routes: Iterable[Tried]) -> list[Tried]:
    """Of the routes to one target, best first. There are none if one of them got through."""
    # What got furthest has least to mend.
    ordered = sorted(
        routes,
        key=lambda one: (steps_from_program(one[0]), -(one[1].stage or Stage.BUILD).position),
    )
    if any(result.status in THROUGH for _, result in ordered):
        return []
    return [(cell, result) for cell, result in ordered if can_be_repaired(result)]


def searches(
    runner: CellRunner,
    failed: Iterable[Tried],
    seconds: float | None,
    say: Callable[[str], None],
) -> Iterator[tuple[Result, Cell | None]]:
    """For each failure, its result with the search in it, and the cell that gets through."""
    for cell, result in failed:
        if lacks_blockers(cell, result):
            # The cache keeps a search with the diagnosed failure that it started from.
            cell = replace(cell, diagnose=True)
            with tempfile.TemporaryDirectory() as scratch:
                result = runner.run(cell, Path(scratch))
        if can_be_repaired(result):
            yield result, runner.repair(cell, result, registry.recipes(), seconds, say)
