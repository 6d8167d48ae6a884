"""Everything that the pages say about one night, worked out once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from torch_conformance.core.vocabulary import Status
from torch_conformance.reporting.analysis.coverage import OpEvidence, op_coverage
from torch_conformance.reporting.analysis.diff import Change, Kind, cause_of, compare
from torch_conformance.reporting.analysis.ranking import blamed_tool, rank_blockers
from torch_conformance.reporting.analysis.scores import score
from torch_conformance.reporting.dashboard.grid import Grid, Tile, lay_out
from torch_conformance.reporting.dashboard.trends import Past
from torch_conformance.reporting.history.index import Night
from torch_conformance.reporting.runs.merge import Table


class View:
    def __init__(
        self, table: Table, previous: Table | None = None, nights: Sequence[Night] = ()
    ) -> None:
        """`nights` is empty for the page of a single run, which has no history."""
        self.table = table
        self.previous = previous
        self.nights = nights
        self.diff = compare(previous, table) if previous else None
        self.past = Past(nights)
        self.scores = score(table)
        self.ranking = rank_blockers(table.results)
        changes = {change.cell.id: change for change in self.diff.changes} if self.diff else {}
        flaky = {cell.id for cell in table.cells.values() if self.past.is_flaky(cell)}
        self.grids: list[Grid] = lay_out(table.cells.values(), changes, flaky)
        self.tiles = {
            tile.cell.id: tile
            for grid in self.grids
            for row in grid.rows
            for place in row.tiles.values()
            for tile in place
        }
        self.counts = Counter(flag for tile in self.tiles.values() for flag in tile.flags)

    def flagged(self, flag: str) -> list[Tile]:
        return [tile for tile in self.tiles.values() if flag in tile.flags]

    @cached_property
    def headline(self) -> tuple[str, str]:
        """The one thing to know, and its tone: bad, warn or good."""
        kinds = self.diff.by_kind if self.diff else {}
        if Kind.BROKE in kinds:
            return f"{plural(len(kinds[Kind.BROKE]), 'cell')} broke", "bad"
        if self.counts["missing"]:
            return f"{plural(self.counts['missing'], 'cell')} never reported", "bad"
        if self.counts["regressed"]:
            return f"{plural(self.counts['regressed'], 'regression')}", "bad"
        if self.counts["unexpected"]:
            return f"{plural(self.counts['unexpected'], 'cell')} not as expected", "warn"
        if all(result.status is Status.UNAVAILABLE for result in self.table.results):
            return "No cell could be run", "warn"
        # Without --expect, the cells of a runner that never started are simply gone.
        if gone := len(kinds.get(Kind.LOST, ())) + len(kinds.get(Kind.REMOVED, ())):
            return f"{plural(gone, 'cell')} no longer tested", "warn"
        return "Nothing broke" if self.diff else "Every cell is as expected", "good"

    @cached_property
    def news(self) -> dict[Kind, list[list[Change]]]:
        """The changes of each kind, with those that share a cause together."""
        kinds = self.diff.by_kind if self.diff else {}
        return {kind: _group_changes(changes) for kind, changes in kinds.items()}

    @cached_property
    def old_surprises(self) -> list[list[Tile]]:
        """What the manifests do not expect, and the news does not already tell."""
        told = (Kind.BROKE, Kind.CHANGED, Kind.FIXED)
        tiles = self.flagged("unexpected")
        return _group_tiles(t for t in tiles if not (t.change and t.change.kind in told))

    @cached_property
    def causes(self) -> list[list[Tile]]:
        return _group_tiles(self.flagged("failing"))

    @cached_property
    def backends(self) -> list[str]:
        return sorted({score.backend for score in self.scores})

    @cached_property
    def coverage(self) -> dict[str, dict[str, OpEvidence]]:
        return op_coverage(self.table.results)

    def op_states(self, *backends: str) -> Counter[str]:
        rows = self.coverage.values()
        return Counter(row.get(name, OpEvidence()).state for row in rows for name in backends)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _group_changes(changes: Iterable[Change]) -> list[list[Change]]:
    groups: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        result = change.cell.result
        cause = cause_of(result) if result and change.message else ""
        groups[change.transition, cause].append(change)
    return sorted(groups.values(), key=len, reverse=True)


def _group_tiles(tiles: Iterable[Tile]) -> list[list[Tile]]:
    groups: defaultdict[tuple[str | None, ...], list[Tile]] = defaultdict(list)
    for tile in tiles:
        if result := tile.cell.result:
            cause = cause_of(result) if tile.cell.failed else ""
            groups[blamed_tool(result), tile.cell.outcome, cause].append(tile)
    return sorted(groups.values(), key=len, reverse=True)
