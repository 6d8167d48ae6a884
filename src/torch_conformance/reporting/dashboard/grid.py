"""Lay cells out as models by routes, and mark each for the filters."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from torch_conformance.core.files import CELLS, cell_folder
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.reporting.analysis.diff import Change, Kind
from torch_conformance.reporting.analysis.ranking import blocking_ops, named_ops
from torch_conformance.reporting.runs.merge import MISSING, MergedCell
from torch_conformance.reporting.runs.suites import suite_order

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
    "caveats": "With caveats",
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
    """A cell as the pages show it."""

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
        if self.cell.status == Status.UNAVAILABLE:
            return "n/a"
        return self.cell.status if self.cell.failed else self.cell.shown

    @cached_property
    def stages_done(self) -> int:
        result = self.cell.result
        if result is None or result.stage is None or self.cell.status == Status.UNAVAILABLE:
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
        return sorted(blocking_ops(self.cell.result)) if self.cell.result else []

    @cached_property
    def named_ops(self) -> list[str]:
        return sorted({op for report in self.cell.reports for op in named_ops(report.result)})

    @property
    def is_alarming(self) -> bool:
        return "unexpected" in self.flags or "regressed" in self.flags

    @property
    def remarks(self) -> list[str]:
        """What qualifies a result that did not fail."""
        if (result := self.cell.result) is None or self.cell.failed:
            return []
        sqnr = result.comparison and result.comparison.sqnr_db
        figures = [result.delegation, sqnr is not None and f"SQNR {sqnr:.0f} dB"]
        return [*map(str, filter(None, figures)), *result.caveats]


@dataclass(frozen=True)
class Row:
    """One model at one setting of the axes."""

    model: str
    #: The values of the axes that are not the default.
    variant: tuple[str, ...]
    #: By backend and exporter: the plain cell first, then those with recipes.
    tiles: dict[Route, list[Tile]]


@dataclass(frozen=True)
class Grid:
    """One suite's models by routes."""

    suite: str
    routes: list[Route]
    rows: list[Row]

    @property
    def tiles(self) -> list[Tile]:
        """In the order of the page."""
        return [tile for row in self.rows for at in self.routes for tile in row.tiles.get(at, ())]

    @property
    def backends(self) -> list[tuple[str, int]]:
        """Each with the number of its columns."""
        return [(name, len(list(own))) for name, own in groupby(self.routes, lambda r: r[0])]


def lay_out(
    cells: Iterable[MergedCell],
    changes: Mapping[str, Change],
    flaky: set[str],
    unexpected: Container[str],
) -> list[Grid]:
    """One grid for each suite, with the rows of the default axes first."""
    lines: defaultdict[tuple[str, tuple[str, ...], str], list[MergedCell]] = defaultdict(list)
    for cell in cells:
        variant = tuple(cell.key.changed_axes().values())
        lines[cell.suite, variant, cell.key.model].append(cell)
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for (suite, variant, model), line in sorted(lines.items(), key=lambda item: item[0]):
        passes = any(cell.status == Status.PASS and not cell.key.recipes for cell in line)
        tiles: defaultdict[Route, list[Tile]] = defaultdict(list)
        for cell in sorted(line, key=lambda cell: len(cell.key.recipes)):
            change = changes.get(cell.name)
            surprise = cell.surprise if cell.name in unexpected else None
            flags = _flags(
                cell, change, surprise, passes_elsewhere=passes, flaky=cell.name in flaky
            )
            tile = Tile(cell, page_of(cell.name), change, flags)
            tiles[cell.key.backend, cell.key.exporter].append(tile)
        rows[suite].append(Row(model, variant, dict(tiles)))
    return [
        Grid(suite, sorted({route for row in rows[suite] for route in row.tiles}), rows[suite])
        for suite in sorted(rows, key=suite_order)
    ]


def page_of(name: str) -> str:
    return f"{PAGES}{cell_folder(name).removeprefix(CELLS)}.html"


def _flags(
    cell: MergedCell,
    change: Change | None,
    surprise: Result | None,
    *,
    passes_elsewhere: bool,
    flaky: bool,
) -> list[str]:
    result = cell.result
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
        "caveats": result and result.caveats,
        "missing": result is None,
    }
    return [name for name in FILTERS if applies[name]]
