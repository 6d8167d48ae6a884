"""The search: first for the package, then among its releases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from packaging.version import Version

from torch_conformance.core.host import TORCH
from torch_conformance.core.record import Result
from torch_conformance.core.wording import outcome_of
from torch_conformance.execution.availability import versions_for
from torch_conformance.reporting.analysis.diff import VersionMove, same_failure
from torch_conformance.runner.bisect import uv
from torch_conformance.runner.bisect.environments import environment_for
from torch_conformance.runner.bisect.trial import Trial, run_trial
from torch_conformance.suite.matrix.cell import Cell

T = TypeVar("T")


class NotFound(Exception):
    """No release can be named. The text says why."""


@dataclass(frozen=True)
class Finding:
    """Two releases with different outcomes, and no usable one between them."""

    package: str
    before: str
    after: str
    old: Result
    new: Result
    #: By version, why each release that was tried says nothing.
    skipped: dict[str, str]

    @property
    def skipped_between(self) -> list[str]:
        low, high = Version(self.before), Version(self.after)
        return [version for version in self.skipped if low < Version(version) < high]


class Bisection:
    """`announce` is told of each trial before it starts, and `report` after it."""

    def __init__(
        self,
        cell: Cell,
        announce: Callable[[str], None],
        report: Callable[[str, str, Trial], None],
    ) -> None:
        self._cell = replace(cell, diagnose=False)
        self._announce, self._report = announce, report
        self._trials: dict[tuple[str, ...], Trial] = {}

    def run(self, moves: Sequence[VersionMove]) -> Finding:
        move, others = self._find_package(moves) if len(moves) > 1 else (moves[0], {})
        package = move.package
        low, high = sorted(map(Version, (move.before, move.after)))
        early = low.is_prerelease or high.is_prerelease
        between = uv.releases_between(package, low, high, prereleases=early)
        releases = list(map(str, [low, *between, high]))
        self._announce(f"{package} has {len(releases)} releases from {low} to {high}.")
        skipped: dict[str, str] = {}

        def outcome(version: str) -> Result | None:
            trial = self._try(package, version, others)
            if trial.skipped is not None:
                skipped[version] = trial.skipped
            return trial.result

        (before, old), (after, new) = find_change(releases, outcome)
        # The issue should name the op, so the side that fails runs once more, with diagnosis.
        if new.status.is_failure:
            new = self._diagnosed(package, after, others) or new
        elif old.status.is_failure:
            old = self._diagnosed(package, before, others) or old
        for version in uv.releases_between(
            package, Version(before), Version(after), prereleases=True
        ):
            skipped.setdefault(str(version), "a pre-release, tried only if --from or --to is one")
        in_order = {version: skipped[version] for version in sorted(skipped, key=Version)}
        return Finding(package, before, after, old, new, in_order)

    def _find_package(self, moves: Sequence[VersionMove]) -> tuple[VersionMove, dict[str, str]]:
        """Takes back one move after another. Returns the one that matters, and the others' pins."""
        # torch is the largest download, and torchvision cannot go back without it.
        moves = sorted(moves, key=lambda move: (move.package.startswith(TORCH.name), move.package))
        pins = {move.package: move.after for move in moves}
        newest = self._try(moves[0].package, moves[0].after, pins).result
        if newest is None:
            raise NotFound("The cell cannot be run with the later versions.")
        for move in moves:
            result = self._try(move.package, move.before, pins).result
            if result is None:
                continue
            if not same_outcome(result, newest):
                return move, pins
            pins[move.package] = move.before
        raise NotFound(
            f"The outcome stays {outcome_of(newest)} with every earlier version that could be "
            "tried. Look for a change in the model, the matrix or the machine."
        )

    def _try(self, package: str, version: str, others: uv.Pins) -> Trial:
        key = tuple(uv.pinned({**others, package: version}))
        if key not in self._trials:
            self._announce(f"Trying {package} {version}")
            self._trials[key] = self._run(self._cell, package, version, others)
            self._report(package, version, self._trials[key])
        return self._trials[key]

    def _diagnosed(self, package: str, version: str, others: uv.Pins) -> Result | None:
        self._announce(f"Diagnosing the failure with {package} {version}")
        result = self._run(replace(self._cell, diagnose=True), package, version, others).result
        if result and not result.status.is_failure:
            raise NotFound(f"With {package} {version} the cell failed, then passed: it is flaky.")
        return result

    def _run(self, cell: Cell, package: str, version: str, others: uv.Pins) -> Trial:
        try:
            environment = environment_for({package: version}, others, versions_for(cell))
        except uv.UvError as error:
            return Trial(skipped=f"it does not install: {error.summary}")
        with environment.in_use():
            return run_trial(cell, environment)


def same_outcome(one: Result, other: Result) -> bool:
    if one.status.is_failure and other.status.is_failure:
        return same_failure(one, other)
    return one.status is other.status


def find_change(
    releases: Sequence[T], outcome: Callable[[T], Result | None]
) -> tuple[tuple[T, Result], tuple[T, Result]]:
    """Two neighbours among the usable releases, one on each side of a change."""
    left = list(releases)
    low, high = _usable_end(left, 0, outcome), _usable_end(left, -1, outcome)
    if low is None or high is None:
        raise NotFound(
            "Fewer than two of the releases can be used, so there is nothing to compare."
        )
    first = low[1]
    if same_outcome(first, high[1]):
        raise NotFound(f"The outcome is {outcome_of(first)} with both {low[0]} and {high[0]}.")
    # Between a pass and a failure, a failure of any kind is on the failing side.
    by_failing = first.status.is_failure != high[1].status.is_failure
    while left:
        middle = len(left) // 2
        if (result := outcome(left[middle])) is None:
            del left[middle]
        elif (
            result.status.is_failure == first.status.is_failure
            if by_failing
            else same_outcome(result, first)
        ):
            low, left = (left[middle], result), left[middle + 1 :]
        else:
            high, left = (left[middle], result), left[:middle]
    return low, high


def _usable_end(
    releases: list[T], end: int, outcome: Callable[[T], Result | None]
) -> tuple[T, Result] | None:
    """Takes releases off one end of the list until one can be used."""
    while releases:
        if result := outcome(release := releases.pop(end)):
            return release, result
    return None
