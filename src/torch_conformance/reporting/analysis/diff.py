"""What changed between two tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.reporting.runs.merge import MISSING, MergedCell, Table

_NOT_TRIED = (MISSING, Status.UNAVAILABLE)
# Paths, addresses, node numbers and measured errors differ between two runs of one failure.
_INCIDENTAL = re.compile(r"(?<![\w.])/\S+|0x[0-9a-f]+|(?<![A-Za-z\d])-?\d+(\.\d+)?(e[+-]?\d+)?")


class Kind(StrEnum):
    """Most urgent first."""

    BROKE = "broke"
    MISSING = "missing"
    CHANGED = "changed"
    FIXED = "fixed"
    LOST = "lost"
    REGAINED = "regained"
    ADDED = "added"
    REMOVED = "removed"

    @property
    def heading(self) -> str:
        return {
            Kind.MISSING: "Never reported",
            Kind.CHANGED: "Failing differently",
            Kind.LOST: "No longer executed",
            Kind.REGAINED: "Now tested",
            Kind.ADDED: "New cells",
            Kind.REMOVED: "No longer planned",
        }.get(self, self.value.capitalize())


@dataclass(frozen=True)
class Change:
    kind: Kind
    before: MergedCell | None
    after: MergedCell | None

    @property
    def cell(self) -> MergedCell:
        """The cell as it is now, or as it last was."""
        cell = self.after or self.before
        assert cell is not None
        return cell

    @property
    def transition(self) -> str:
        return " → ".join(cell.outcome for cell in (self.before, self.after) if cell)

    @property
    def message(self) -> str:
        """Why it does not pass now."""
        result = self.after.result if self.after else None
        return result.message if result and result.status is not Status.PASS else ""


@dataclass(frozen=True)
class VersionMove:
    package: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.package} {self.before} → {self.after}"


@dataclass(frozen=True)
class Diff:
    changes: list[Change]
    versions: list[VersionMove]

    @property
    def by_kind(self) -> dict[Kind, list[Change]]:
        groups = {kind: [change for change in self.changes if change.kind is kind] for kind in Kind}
        return {kind: changes for kind, changes in groups.items() if changes}

    @property
    def broke(self) -> bool:
        """A cell that vanished counts: silence must not look like success."""
        return any(change.kind in (Kind.BROKE, Kind.MISSING) for change in self.changes)

    @property
    def headline(self) -> str:
        words = {Kind.ADDED: "new", Kind.BROKE: "broke"}
        counts = [
            f"{len(changes)} {words.get(kind, kind.heading.lower())}"
            for kind, changes in self.by_kind.items()
        ]
        return ", ".join(counts) or "No cell changed"


def compare(old: Table, new: Table) -> Diff:
    changes = []
    for cell in sorted(old.cells.keys() | new.cells.keys()):
        before, after = old.cells.get(cell), new.cells.get(cell)
        if kind := _classify(before, after):
            changes.append(Change(kind, before, after))
    return Diff(changes, moved_versions(old.versions, new.versions))


def moved_versions(
    old: Mapping[str, Sequence[str]], new: Mapping[str, Sequence[str]]
) -> list[VersionMove]:
    """One version went and another came. A runner that joins or drops out moves nothing."""
    moves = []
    for package in sorted(old.keys() & new.keys()):
        went = [version for version in old[package] if version not in new[package]]
        came = [version for version in new[package] if version not in old[package]]
        if went and came:
            moves.append(VersionMove(package, ", ".join(went), ", ".join(came)))
    return moves


def cause_of(result: Result) -> str:
    """Equal for two failures that are the same but for incidentals."""
    return ", ".join(sorted(result.confirmed_ops)) or _wording(result)


def _wording(result: Result) -> str:
    return _INCIDENTAL.sub("#", result.tool_message or result.message)


def _classify(before: MergedCell | None, after: MergedCell | None) -> Kind | None:
    if after is None:
        return Kind.REMOVED
    if after.result is None:
        return None if before and before.result is None else Kind.MISSING
    if before is None:
        return Kind.ADDED
    if before.result is None or before.status in _NOT_TRIED:
        if after.status == before.status:
            return None
        # With nothing to compare with, the manifest says whether the failure is news.
        if after.result.verdict is Verdict.REGRESSION:
            return Kind.BROKE
        return Kind.LOST if after.status in _NOT_TRIED else Kind.REGAINED
    return _compare_results(before.result, after.result)


def _compare_results(before: Result, after: Result) -> Kind | None:
    if after.status is Status.UNAVAILABLE:
        return Kind.LOST
    if before.status.is_failure and after.status.is_failure:
        return None if _same_failure(before, after) else Kind.CHANGED
    if after.status.is_failure:
        return Kind.REGAINED if _beyond(after, before) else Kind.BROKE
    if before.status.is_failure:
        unchecked = _beyond(before, after) or _stops_short(after, before)
        return Kind.LOST if unchecked else Kind.FIXED
    if before.status is after.status:
        return None
    return Kind.REGAINED if after.status is Status.PASS else Kind.LOST


def _beyond(failure: Result, other: Result) -> bool:
    """Whether it failed for real at a stage that the other host could not attempt."""
    return (
        other.status is Status.CONVERTED
        and failure.stage in other.out_of_reach
        and not failure.emulated
        and failure.verdict is not Verdict.REGRESSION
    )


def _stops_short(result: Result, failure: Result) -> bool:
    """Whether it ended, without failing, before the stage at which the other failed."""
    if result.stage is None or failure.stage is None:
        return False
    return result.stage.position < failure.stage.position


def _same_failure(before: Result, after: Result) -> bool:
    if (before.status, before.stage) != (after.status, after.stage):
        return False
    if before.confirmed_ops and after.confirmed_ops:
        return before.confirmed_ops == after.confirmed_ops
    return _wording(before) == _wording(after)
