"""Lay cells out as models by routes, and mark each for the filters."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from torch_conformance.core.axes import AXES
from torch_conformance.core.files import CELLS, cell_folder
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.reporting.analysis.diff import Change, Kind
from torch_conformance.reporting.analysis.scores import suite_order
from torch_conformance.reporting.runs.merge import MISSING, MergedCell

PAGES = "pages"
#: The filters, by the name that they have in the page's address.
FILTERS = {
    "regressed": "Regressed",
    "unexpected": "Unexpected",
    "changed": "Changed",
    "failing": "Failing",
    "disagree": "Routes disagree",
    "unlinked": "No upstream link",
    "runners": "Runners disagree",
    "flaky": "Flaky",
    "missing": "Missing",
}
#: Every status has a shape of its own, so that nothing depends on telling colours apart.
GLYPHS = {
    "pass": "✓",
    "converted": "◐",
    "fail": "✕",
    "crash": "↯",
    "timeout": "◷",
    "invalid": "⊘",
    "unavailable": "·",
    MISSING: "?",
}

Route = tuple[str, str]


@dataclass(frozen=True)
class Tile:
    cell: MergedCell
    #: Its page, from the root of the site.
    page: str
    change: Change | None
    flags: list[str]

    @property
    def word(self) -> str:
        """The stage where a failure has one, else the status."""
        result = self.cell.result
        if result and result.stage and self.cell.failed and result.status is not Status.INVALID:
            return result.stage.value
        return "n/a" if self.cell.status == Status.UNAVAILABLE else self.cell.status

    @cached_property
    def stages_done(self) -> int:
        result = self.cell.result
        if result is None or result.stage is None or result.status is Status.UNAVAILABLE:
            return 0
        done = result.stage.position + (not self.cell.failed)
        if result.status is Status.CONVERTED:
            return min([done, *(stage.position for stage in result.out_of_reach)])
        return done

    @property
    def message(self) -> str:
        if self.cell.result is None:
            return "planned, but no runner reported it"
        return "" if self.cell.status == Status.PASS else self.cell.result.message

    @property
    def ops(self) -> list[str]:
        result = self.cell.result
        return sorted({blocker.op for blocker in result.blockers}) if result else []


@dataclass(frozen=True)
class Row:
    model: str
    #: The values of the axes that are not the default.
    variant: tuple[str, ...]
    #: By backend and exporter: the plain cell first, then those with recipes.
    tiles: dict[Route, list[Tile]]


@dataclass(frozen=True)
class Grid:
    suite: str
    routes: list[Route]
    rows: list[Row]

    @property
    def backends(self) -> list[tuple[str, int]]:
        """Each with the number of its columns."""
        return [(name, len(list(own))) for name, own in groupby(self.routes, lambda r: r[0])]


def lay_out(
    cells: Iterable[MergedCell], changes: Mapping[str, Change], flaky: set[str]
) -> list[Grid]:
    """One grid for each suite, with the rows of the default axes first."""
    lines: defaultdict[tuple[str, tuple[str, ...], str], list[MergedCell]] = defaultdict(list)
    for cell in cells:
        axes = {name: getattr(cell.key, name) for name in AXES}
        variant = tuple(value for name, value in axes.items() if value != AXES[name])
        lines[cell.suite, variant, cell.key.model].append(cell)
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for (suite, variant, model), line in sorted(lines.items(), key=lambda item: item[0]):
        passes = any(cell.status == Status.PASS and not cell.key.recipes for cell in line)
        tiles: defaultdict[Route, list[Tile]] = defaultdict(list)
        for cell in sorted(line, key=lambda cell: len(cell.key.recipes)):
            change = changes.get(cell.id)
            flags = _flags(cell, change, passes_elsewhere=passes, flaky=cell.id in flaky)
            tile = Tile(cell, page_of(cell.id), change, flags)
            tiles[cell.key.backend, cell.key.exporter].append(tile)
        rows[suite].append(Row(model, variant, dict(tiles)))
    return [
        Grid(suite, sorted({route for row in rows[suite] for route in row.tiles}), rows[suite])
        for suite in sorted(rows, key=suite_order)
    ]


def page_of(cell_id: str) -> str:
    return f"{PAGES}{cell_folder(cell_id).removeprefix(CELLS)}.html"


def _flags(
    cell: MergedCell, change: Change | None, *, passes_elsewhere: bool, flaky: bool
) -> list[str]:
    result, surprise = cell.result, cell.surprise
    expectation = result.expectation if result else None
    upstream = cell.failed and cell.status != Status.INVALID
    applies = {
        "regressed": (change and change.kind is Kind.BROKE)
        or (surprise and surprise.verdict is Verdict.REGRESSION),
        "unexpected": surprise,
        "changed": change,
        "failing": cell.failed,
        "disagree": upstream and passes_elsewhere and not cell.key.recipes,
        "unlinked": upstream and not (expectation and expectation.link),
        "runners": cell.dissent,
        "flaky": flaky,
        "missing": result is None,
    }
    return [name for name in FILTERS if applies[name]]
