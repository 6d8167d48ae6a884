"""What the nights say together: each backend's pass rate, each cell's past, and what flips."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.reporting.analysis.diff import VersionMove, moved_versions
from torch_conformance.reporting.analysis.scores import Score
from torch_conformance.reporting.history.index import RECENT_NIGHTS, Night
from torch_conformance.reporting.runs.merge import MergedCell

#: Two flips within so many nights make a cell flaky.
FLAKY_NIGHTS = 14
_CHARTED_NIGHTS = 90
_FAILURES = tuple(status.value for status in Status if status.is_failure)


class Past:
    """The outcome of each cell on each of the recent nights."""

    def __init__(self, nights: Sequence[Night]) -> None:
        self.nights = nights[-RECENT_NIGHTS:]
        self._outcomes = [
            {cell: outcome for outcome, cells in night.outcomes.items() for cell in cells}
            for night in self.nights
        ]

    def of(self, cell: str) -> tuple[str | None, ...]:
        """Oldest first; None for a night on which it was not planned."""
        return tuple([outcomes.get(cell) for outcomes in self._outcomes])

    def is_flaky(self, cell: MergedCell) -> bool:
        return any(report.result.flaky for report in cell.reports) or self.flips(cell) >= 2

    def flips(self, cell: MergedCell) -> int:
        """How often it went between working and failing with no package version to blame."""
        outcomes = self.of(cell.id)[-FLAKY_NIGHTS:]
        if len(set(outcomes)) < 2:
            return 0
        seen = [
            (outcome.startswith(_FAILURES), night.versions.get(cell.key.backend, {}))
            for outcome, night in zip(outcomes, self.nights[-FLAKY_NIGHTS:], strict=True)
            if outcome and outcome.startswith((*_FAILURES, *THROUGH))
        ]
        return sum(
            failed != fails and not moved_versions(old, new)
            for (failed, old), (fails, new) in pairwise(seen)
        )


@dataclass(frozen=True)
class Point:
    night: Night
    #: From 0 at the first charted night to 1 at the last.
    position: float
    score: Score | None
    moves: list[VersionMove]

    @property
    def share(self) -> float | None:
        return self.score.share if self.score else None


@dataclass(frozen=True)
class Chart:
    latest: Score
    points: list[Point]

    @property
    def lines(self) -> list[list[Point]]:
        """A night without a figure is a gap, and not a dip or a bridge."""
        stretches = groupby(self.points, lambda point: point.share is not None)
        return [list(points) for measured, points in stretches if measured]


def charts(nights: Sequence[Night]) -> list[Chart]:
    nights = nights[-_CHARTED_NIGHTS:]
    return [Chart(score, _points(nights, score)) for score in nights[-1].scores]


def _points(nights: Sequence[Night], latest: Score) -> list[Point]:
    points = []
    known: dict[str, list[str]] = {}
    for index, night in enumerate(nights):
        versions = night.versions.get(latest.backend, {})
        suite = _counterpart(latest.suite, nights[-1], night)
        scores = (s for s in night.scores if (s.suite, s.backend) == (suite, latest.backend))
        position = index / (len(nights) - 1) if len(nights) > 1 else 1
        points.append(Point(night, position, next(scores, None), moved_versions(known, versions)))
        known |= versions
    return points


def _counterpart(suite: str, latest: Night, night: Night) -> str:
    """The main suite keeps its line when its file is renamed, or named from another folder."""
    then = night.scores[0].suite if night.scores else suite
    renamed = suite == latest.scores[0].suite and all(s.suite != then for s in latest.scores)
    return then if renamed else suite
