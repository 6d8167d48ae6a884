"""How each cell ended on each of the recent nights."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Self

from torch_conformance.core.record import Record
from torch_conformance.reporting.runs.suites import Address, pair_cells

#: Such as `fail at convert`, oldest first. None for a night that did not have the cell.
Row = tuple[str | None, ...]


class Group(Record):
    """The cells of one suite that ended alike on every night."""

    suite: str
    outcomes: Row
    cells: list[str]


class Outcomes(Record):
    """Most cells never change, so thirty nights take about the room of one."""

    #: The names of the nights, oldest first.
    nights: list[str] = []
    groups: list[Group] = []

    @classmethod
    def of(cls, nights: Sequence[str], rows: Mapping[Address, Row]) -> Self:
        cells: defaultdict[tuple[str, Row], list[str]] = defaultdict(list)
        for (suite, cell), row in rows.items():
            cells[suite, row].append(cell)
        groups = [
            Group(suite=suite, outcomes=row, cells=sorted(own))
            for (suite, row), own in cells.items()
            if any(row)
        ]
        groups.sort(key=lambda group: (group.suite, group.cells[0]))
        return cls(nights=list(nights), groups=groups)

    def rows(self, nights: Sequence[str]) -> dict[Address, Row]:
        """Each cell's outcomes on these nights."""
        rows: dict[Address, Row] = {}
        for group in self.groups:
            by_night = dict(zip(self.nights, group.outcomes, strict=False))
            row = tuple(map(by_night.get, nights))
            rows |= {(group.suite, cell): row for cell in group.cells}
        return rows

    def updated(self, nights: Sequence[str], night: str, outcomes: Mapping[Address, str]) -> Self:
        """For these nights, of which `night` has these outcomes."""
        old = self.rows(nights)
        if night not in nights:
            return self.of(nights, old)
        at, empty = nights.index(night), (None,) * len(nights)
        pairs = pair_cells(old, outcomes)
        rows = {new: old.pop(pairs[new]) if new in pairs else empty for new in outcomes} | old
        return self.of(
            nights,
            {cell: (*row[:at], outcomes.get(cell), *row[at + 1 :]) for cell, row in rows.items()},
        )
