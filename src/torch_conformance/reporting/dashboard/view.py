"""Everything that the pages say about one night, worked out once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from torch_conformance.core.record import ModelFacts, Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.core.wording import plural
from torch_conformance.reporting.analysis.coverage import OpEvidence, op_coverage
from torch_conformance.reporting.analysis.diff import (
    Diff,
    Kind,
    cause_of,
    compare,
    unexpected_cells,
)
from torch_conformance.reporting.analysis.faults import silent_faults
from torch_conformance.reporting.analysis.ranking import blamed_tool, rank_blockers
from torch_conformance.reporting.analysis.scores import score
from torch_conformance.reporting.dashboard.grid import Tile, lay_out
from torch_conformance.reporting.dashboard.links import CellSets
from torch_conformance.reporting.dashboard.measurements import measured_routes
from torch_conformance.reporting.dashboard.trends import Past, charts
from torch_conformance.reporting.history.index import History
from torch_conformance.reporting.runs.merge import MISSING, MergedCell, Table

_TALLY = {
    "pass": "passing",
    "pass*": "passing with caveats (*)",
    "converted": "converted but not executed",
    "converted*": "converted with caveats (*)",
    "failing": "failing",
    "unavailable": "unavailable on the runners",
    MISSING: "missing",
}


@dataclass(frozen=True)
class Group:
    """Cells that share a cause."""

    tiles: list[Tile]
    link: str


class View:
    def __init__(
        self,
        table: Table,
        history: History | None = None,
        table_of: Callable[[int], Table] | None = None,
    ) -> None:
        """`table_of` reads a night by its position. The page of a single run has no history."""
        self.table = table
        self.nights = history.nights if history else []
        started = self.nights[-1].started if self.nights else table.started
        assert started is not None
        self.started = started
        self.past = Past(history or History(), {cell.address for cell in table.cells.values()})
        self.diff = self._diff(table_of) if table_of and len(self.nights) > 1 else None
        self.charts = charts(self.nights) if self.nights else []
        self.scores = score(table)
        self.backends = sorted({score.backend for score in self.scores})
        self.ranking = rank_blockers(table.results)
        self.faults = silent_faults(table.results)
        self.coverage = op_coverage(table.cells.values())

        changes = (
            {one.cell.name: one for one in self.diff.changes if one.after} if self.diff else {}
        )
        flaky = {cell.name for cell in table.cells.values() if self.past.is_flaky(cell)}
        self.grids = lay_out(
            table.cells.values(), changes, flaky, unexpected_cells(table, self.diff)
        )
        self.tiles = {tile.cell.name: tile for grid in self.grids for tile in grid.tiles}
        self.counts = Counter(flag for tile in self.tiles.values() for flag in tile.flags)
        self.measured = measured_routes(self.tiles.values(), self.nights)
        self.models = self._models()

        self.cell_sets = self._cell_sets()
        #: The failing cells, the most common cause first.
        self.causes = self._grouped(self.flagged("failing"), _failure)
        self.news = self._news()
        told = (Kind.BROKE, Kind.CHANGED, Kind.FIXED)
        #: What the manifests do not expect, and the news does not already tell.
        self.old_surprises = self._grouped(
            (t for t in self.flagged("unexpected") if not (t.change and t.change.kind in told)),
            lambda tile: ("unexpected", *_failure(tile)),
        )

    def flagged(self, flag: str) -> list[Tile]:
        return [tile for tile in self.tiles.values() if flag in tile.flags]

    def tiles_of(self, results: Iterable[Result]) -> list[Tile]:
        return [self._tiles_by_result[id(result)] for result in results]

    @cached_property
    def _tiles_by_result(self) -> dict[int, Tile]:
        return {id(one.result): tile for tile in self.tiles.values() for one in tile.cell.reports}

    @cached_property
    def headline(self) -> tuple[str, str]:
        """The one thing to know, and its tone: bad, warn or good."""
        kinds = Counter(change.kind for change in self.diff.changes) if self.diff else Counter()
        failures = [
            result
            for tile in self.flagged("regressed")
            if (result := tile.cell.surprise) and result.verdict is Verdict.REGRESSION
        ]
        gone = kinds[Kind.LOST] + kinds[Kind.REMOVED]
        for count, text, tone in (
            (kinds[Kind.BROKE], "{} broke", "bad"),
            (max(self.counts["missing"], kinds[Kind.MISSING]), "{} never reported", "bad"),
            (kinds[Kind.WORSE], "{} got worse", "bad"),
            (sum(result.has_manifest for result in failures), "{} regressed", "bad"),
            (len(failures), "{} failed", "warn"),
            (self.counts["unexpected"], "{} not as expected", "warn"),
            (self.unaccepted, "{} still failing", "warn"),
            (self._nothing_ran(), "No cell could be run", "warn"),
            (gone, "{} no longer tested", "warn"),
            (self.diff and self.diff.left_out, "Nothing broke, with {} not compared", "warn"),
        ):
            if count:
                return text.format(plural(count, "cell")), tone
        return "Nothing broke" if self.diff else "Every cell is as expected", "good"

    @cached_property
    def unaccepted(self) -> int:
        """How many cells fail on a backend that has no manifest. That is news only once."""
        results = self.table.results
        return sum(one.verdict is Verdict.REGRESSION and not one.has_manifest for one in results)

    @property
    def tally(self) -> dict[str, int]:
        """The cells by how they ended. These add up to all of them."""
        counts = Counter(
            "failing" if cell.failed else cell.shown for cell in self.table.cells.values()
        )
        return {text: counts[status] for status, text in _TALLY.items() if counts[status]}

    def op_states(self, *backends: str) -> Counter[str]:
        rows = self.coverage.values()
        return Counter(row.get(name, OpEvidence()).state for row in rows for name in backends)

    def _diff(self, table_of: Callable[[int], Table]) -> Diff:
        def last_tested(cell: MergedCell) -> MergedCell | None:
            position = self.past.last_tested(cell)
            cells = table_of(position).cells if position else {}
            return cells.get(f"{cell.key.cell} in {cell.suite}") or cells.get(cell.key.cell)

        return compare(table_of(-2), self.table, last_tested)

    def _models(self) -> dict[tuple[str, str], ModelFacts]:
        """By suite and name. Dynamic shapes may wrap a model, so the plainest cell tells."""
        cells = sorted(self.table.cells.values(), key=lambda cell: -len(cell.key.cell))
        return {
            (cell.suite, cell.key.model): report.result.model_facts
            for cell in cells
            for report in cell.reports
            if report.result.model_facts
        }

    def _nothing_ran(self) -> bool:
        return all(cell.status == Status.UNAVAILABLE for cell in self.table.cells.values())

    def _cell_sets(self) -> CellSets:
        sets = CellSets(self.tiles.values())
        for name, cell in self.table.cells.items():
            sets.add("suite", cell.suite, [name])
            sets.add("model", cell.key.model, [name])
            if cell.result and cell.failed and (tool := blamed_tool(cell.result)):
                sets.add("tool", tool, [name])
            for op in self.tiles[name].named_ops:
                sets.add("op", op, [name])
        for op, backends in self.coverage.items():
            for evidence in backends.values():
                sets.add("evidence", op, evidence.cells)
        return sets

    def _news(self) -> dict[Kind, list[Group]]:
        """The changes of each kind. Cells that are no longer planned have no tile, and no group."""
        return {
            kind: self._grouped(
                (self.tiles[change.cell.name] for change in changes if change.after), _change
            )
            for kind, changes in (self.diff.by_kind if self.diff else {}).items()
        }

    def _grouped(self, tiles: Iterable[Tile], cause: Callable[[Tile], Hashable]) -> list[Group]:
        groups: defaultdict[Hashable, list[Tile]] = defaultdict(list)
        for tile in tiles:
            groups[cause(tile)].append(tile)
        return [
            Group(own, self.cell_sets.add_group(key, (tile.cell.name for tile in own)))
            for key, own in sorted(groups.items(), key=lambda item: -len(item[1]))
        ]


def _failure(tile: Tile) -> tuple[str | None, ...]:
    result = tile.cell.result
    assert result is not None
    return blamed_tool(result), tile.cell.outcome, cause_of(result) if tile.cell.failed else ""


def _change(tile: Tile) -> tuple[str, ...]:
    change, result = tile.change, tile.cell.result
    assert change is not None
    cause = change.detail or (cause_of(result) if result and change.message else "")
    return change.kind.value, change.transition, cause
