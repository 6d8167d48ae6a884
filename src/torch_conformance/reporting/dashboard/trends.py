"""What the nights say together: each backend's pass rate, each cell's past, and what flips."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.reporting.analysis.diff import NOT_TRIED, VersionMove, moved_versions
from torch_conformance.reporting.analysis.scores import Score
from torch_conformance.reporting.history.index import RECENT_NIGHTS, History, Night
from torch_conformance.reporting.history.outcomes import Row
from torch_conformance.reporting.runs.merge import MergedCell
from torch_conformance.reporting.runs.suites import Address, pair_cells, suite_order

#: Two flips within so many nights make a cell flaky.
FLAKY_NIGHTS = 14
_CHARTED_NIGHTS = 90
_FAILURES = tuple(status.value for status in Status if status.is_failure)


class Past:
    """The outcome of each cell on each of the recent nights."""

    def __init__(self, history: History, cells: Collection[Address]) -> None:
        self.nights = history.nights[-RECENT_NIGHTS:]
        rows = history.outcomes.rows([night.name for night in self.nights])
        self._rows = {cell: rows[old] for cell, old in pair_cells(rows, cells).items()}
        self._flips = functools.cache(self._count_flips)

    def of(self, cell: MergedCell) -> Row:
        return self._rows.get(cell.address, ())

    def last_tested(self, cell: MergedCell) -> int | None:
        """The last night that tested it, before the latest two, counted back from the end."""
        row = self.of(cell)
        back = range(-3, -len(row) - 1, -1)
        return next((at for at in back if row[at] not in (None, *NOT_TRIED)), None)

    def is_flaky(self, cell: MergedCell) -> bool:
        return any(report.result.flaky for report in cell.reports) or self.flips(cell) >= 2

    def flips(self, cell: MergedCell) -> int:
        """How often it went between working and failing while code and packages stayed."""
        return self._flips(self.of(cell), cell.suite, cell.key.backend)

    def _count_flips(self, row: Row, suite: str, backend: str) -> int:
        seen = [
            (outcome.startswith(_FAILURES), night)
            for outcome, night in list(zip(row, self.nights, strict=False))[-FLAKY_NIGHTS:]
            if outcome and outcome.startswith((*_FAILURES, *THROUGH))
        ]
        return sum(
            failed != fails
            and old.commits == new.commits
            and old.digests.get(suite) == new.digests.get(suite)
            and not moved_versions(old.versions.get(backend, {}), new.versions.get(backend, {}))
            for (failed, old), (fails, new) in pairwise(seen)
        )


@dataclass(frozen=True)
class Point:
    """One night in a chart."""

    night: Night
    #: By its time: from 0 at the first charted night to 1 at the last.
    position: float
    score: Score | None
    moves: list[VersionMove]

    @property
    def share(self) -> float | None:
        return self.score.share if self.score else None


@dataclass(frozen=True)
class Chart:
    """One backend's pass rate in one suite, over the nights."""

    latest: Score
    points: list[Point]

    @property
    def lines(self) -> list[list[Point]]:
        """A night without a figure is a gap, and not a dip or a bridge."""
        stretches = groupby(self.points, lambda point: point.share is not None)
        return [list(points) for measured, points in stretches if measured]


def charts(nights: Sequence[Night]) -> list[Chart]:
    """A backend that the latest night lacks keeps its chart for as long as it has a point."""
    nights = nights[-_CHARTED_NIGHTS:]
    latest = {(score.suite, score.backend): score for score in nights[-1].scores}
    main = nights[-1].scores[0].suite if latest else ""
    for night in nights:
        former_main = _counterpart(main, nights[-1], night)
        for score in night.scores:
            suite = main if score.suite == former_main else score.suite
            if (suite, score.backend) not in latest:
                latest[suite, score.backend] = Score(suite=suite, backend=score.backend)
    order = sorted(latest, key=lambda pair: (suite_order(pair[0]), pair[1]))
    return [Chart(latest[pair], _points(nights, latest[pair])) for pair in order]


def _points(nights: Sequence[Night], latest: Score) -> list[Point]:
    points = []
    known: dict[str, list[str]] = {}
    span = nights[-1].started - nights[0].started
    for night in nights:
        versions = night.versions.get(latest.backend, {})
        suite = _counterpart(latest.suite, nights[-1], night)
        scores = (s for s in night.scores if (s.suite, s.backend) == (suite, latest.backend))
        position = (night.started - nights[0].started) / span if span else 1
        points.append(Point(night, position, next(scores, None), moved_versions(known, versions)))
        known |= versions
    return points


def _counterpart(suite: str, latest: Night, night: Night) -> str:
    """The main suite keeps its line when its file is renamed, or named from another folder."""
    if not (night.scores and latest.scores):
        return suite
    then = night.scores[0].suite
    renamed = suite == latest.scores[0].suite and all(s.suite != then for s in latest.scores)
    return then if renamed else suite
