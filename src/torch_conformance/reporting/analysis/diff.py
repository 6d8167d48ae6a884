"""What changed between two tables."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from torch_conformance.core.causes import same_error, stable_parts
from torch_conformance.core.record import Delegation, Result
from torch_conformance.core.vocabulary import ERROR_GROWTH, Stage, Status, Verdict
from torch_conformance.core.wording import plural
from torch_conformance.reporting.runs.merge import MISSING, MergedCell, Table
from torch_conformance.reporting.runs.suites import Address, pair_cells

NOT_TRIED = (MISSING, Status.UNAVAILABLE)


class Kind(StrEnum):
    """Most urgent first."""

    BROKE = "broke"
    MISSING = "missing"
    WORSE = "worse"
    CHANGED = "changed"
    FIXED = "fixed"
    REPAIRED = "repaired"
    LOST = "lost"
    REGAINED = "regained"
    ADDED = "added"
    REMOVED = "removed"

    @property
    def heading(self) -> str:
        return {
            Kind.MISSING: "Never reported",
            Kind.WORSE: "Got worse",
            Kind.CHANGED: "Failing differently",
            Kind.REPAIRED: "Now repaired",
            Kind.LOST: "No longer executed",
            Kind.REGAINED: "Now tested",
            Kind.ADDED: "New cells",
            Kind.REMOVED: "No longer planned",
        }.get(self, self.value.capitalize())


@dataclass(frozen=True)
class Change:
    """One cell's news."""

    kind: Kind
    before: MergedCell | None
    after: MergedCell | None
    #: What changed, where the outcomes do not show it.
    detail: str = ""

    @property
    def cell(self) -> MergedCell:
        """The cell as it is now, or as it last was."""
        cell = self.after or self.before
        assert cell is not None
        return cell

    @property
    def transition(self) -> str:
        outcomes = [cell.shown for cell in (self.before, self.after) if cell]
        return "missing again" if outcomes == [MISSING] * 2 else " → ".join(outcomes)

    @property
    def message(self) -> str:
        """What changed, or else why it does not pass now."""
        result = self.after.result if self.after else None
        return self.detail or (result.message if result and result.status != Status.PASS else "")

    @property
    def bisect_command(self) -> str | None:
        """The command that finds the release behind it, if a package of the cell has moved."""
        if self.kind not in (Kind.BROKE, Kind.CHANGED, Kind.FIXED):
            return None
        if not (self.before and self.before.result and self.after and self.after.result):
            return None
        words = []
        for move in moved_packages(self.before.result.versions, self.after.result.versions):
            words += ["--package", move.package, "--from", move.before, "--to", move.after]
        cell = [self.after.reports[0].run.header.matrix, self.after.key.cell]
        return shlex.join(["conformance", "bisect", *cell, *words]) if words else None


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
    #: How many cells are not compared, since the filters of one side left them out.
    left_out: int = 0

    @property
    def by_kind(self) -> dict[Kind, list[Change]]:
        groups = {kind: [change for change in self.changes if change.kind is kind] for kind in Kind}
        return {kind: changes for kind, changes in groups.items() if changes}

    @property
    def broke(self) -> bool:
        """A missing cell counts, or a night that ran nothing would look good."""
        return any(change.kind in (Kind.BROKE, Kind.MISSING, Kind.WORSE) for change in self.changes)

    @property
    def note(self) -> str:
        cells = plural(self.left_out, "cell")
        return f"Not compared: {cells} that one side did not select." if self.left_out else ""

    @property
    def headline(self) -> str:
        words = {Kind.ADDED: "new", Kind.BROKE: "broke"}
        counts = [
            f"{len(changes)} {words.get(kind, kind.heading.lower())}"
            for kind, changes in self.by_kind.items()
        ]
        return ", ".join(counts) or "No cell changed"


def compare(
    old: Table,
    new: Table,
    last_tested: Callable[[MergedCell], MergedCell | None] = lambda cell: None,
) -> Diff:
    """`last_tested` looks further back for a cell that `old` did not test."""
    olds, news = _compared_cells(old), _compared_cells(new)
    pairs = pair_cells(olds, news)
    sides: list[tuple[MergedCell | None, MergedCell | None]] = [
        (olds.pop(pairs[address]) if address in pairs else None, cell)
        for address, cell in news.items()
    ]
    sides += [(cell, None) for cell in olds.values()]
    not_selected_before, not_selected_now = _left_out(old, new), _left_out(new, old)
    # Where the other jobs are still there, a system that has gone is a job that was lost.
    lost_systems = _systems(old) - _systems(new) if _systems(old) > _systems(new) else set()
    changes, left_out = [], 0
    for before, after in sides:
        if after and after.status not in NOT_TRIED and (not before or before.status in NOT_TRIED):
            earlier = last_tested(after)
            change = _change(earlier, after, set()) if earlier else None
            if change and change.kind is not Kind.LOST:
                changes.append(change)
                continue
        if before and not after and before.key.cell in not_selected_now:
            left_out += 1
        elif after and after.result and not before and after.key.cell in not_selected_before:
            if _is_regression(after.result):
                changes.append(Change(Kind.BROKE, None, after))
            else:
                left_out += 1
        elif change := _change(before, after, lost_systems):
            changes.append(change)
    changes.sort(key=lambda change: change.cell.name)
    return Diff(changes, moved_versions(old.versions, new.versions), left_out)


def unexpected_cells(table: Table, diff: Diff | None) -> dict[str, Result]:
    """By name, the results that contradict a manifest. Without one, only a new failure does."""
    changed = {change.cell.name for change in diff.changes} if diff else table.cells
    return {
        name: cell.surprise
        for name, cell in table.cells.items()
        if cell.surprise and (cell.surprise.has_manifest or name in changed)
    }


def moved_packages(old: Mapping[str, str], new: Mapping[str, str]) -> list[VersionMove]:
    both = sorted(old.keys() & new.keys())
    return [VersionMove(name, old[name], new[name]) for name in both if old[name] != new[name]]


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
    errors = {blocker.detail for blocker in result.blockers if blocker.confirmed}
    stable = {"#".join(stable_parts(text)) for text in (*errors, _raw_message(result))}
    return repr((sorted(result.confirmed_ops), sorted(stable)))


def _compared_cells(table: Table) -> dict[Address, MergedCell]:
    """A cell that a search found may have other recipes each night, so its origin stands for it."""
    cells = table.cells.values()
    return {cell.address: cell for cell in cells if not (cell.result and cell.result.repair_of)}


def _systems(table: Table) -> set[str]:
    return {run.header.environment.os for run in table.runs}


def _left_out(table: Table, other: Table) -> set[str]:
    """The ids of the cells that are in the matrices of `table`, and that it did not select."""
    cells = {cell for run in table.runs for cell in run.header.left_out or ()}
    # An older run does not list them, but an unchanged matrix still has the other side's cells.
    digests = {run.header.suite_digest for run in table.runs if run.header.left_out is None}
    for run in other.runs:
        if run.header.suite_digest in digests - {None}:
            cells.update(key.cell for key in run.header.planned)
    return cells


def _change(
    before: MergedCell | None, after: MergedCell | None, lost_systems: set[str]
) -> Change | None:
    kind = _classify(before, after)
    if not (before and before.result and after and after.result):
        return Change(kind, before, after) if kind else None
    system = before.reports[0].run.header.environment.os
    if kind is Kind.LOST and system in lost_systems:
        return Change(Kind.MISSING, before, after, f"no run on {system} came back")
    if kind is Kind.BROKE and after.result.fails_beyond(before.result.edition):
        why = f"{after.result.message} (the earlier run may not have made this call)"
        return Change(kind, before, after, why)
    if kind:
        return Change(kind, before, after)
    if detail := _what_got_worse(before.result, after.result):
        return Change(Kind.WORSE, before, after, detail)
    if _gave_up(before.result) and after.result.repair and after.result.repair.recipes:
        detail = f"passes with {', '.join(after.result.repair.recipes)}"
        return Change(Kind.REPAIRED, before, after, detail)
    return None


def _classify(before: MergedCell | None, after: MergedCell | None) -> Kind | None:
    if after is None:
        return Kind.REMOVED
    if after.result is None:
        return Kind.MISSING
    if before is None:
        return Kind.ADDED
    if after.status in NOT_TRIED:
        return None if before.status == after.status else Kind.LOST
    if before.result is None or before.status in NOT_TRIED:
        # With nothing to compare with, the manifest says whether the failure is news.
        return Kind.BROKE if _is_regression(after.result) else Kind.REGAINED
    return _compare_results(before.result, after.result)


def _is_regression(result: Result) -> bool:
    """A suite that searches for repairs and keeps no manifests expects its plain cells to fail."""
    return result.verdict is Verdict.REGRESSION and (result.has_manifest or not result.repair)


def _what_got_worse(before: Result, after: Result) -> str | None:
    """For a cell whose outcome is the same."""
    stored, errors = before.errors_like(before.edition), after.errors_like(before.edition)
    if after.status.is_failure and stored and errors:
        where = "" if before.edition == after.edition else " on the model's own inputs"
        for name, old, new in (
            ("largest error", stored.max_error, errors.max_error),
            ("relative L2 error", stored.relative_l2, errors.relative_l2),
        ):
            if old and new and new > ERROR_GROWTH * old:
                return f"its {name} grew from {old:.3g} to {new:.3g}{where}"
    was, now = before.delegation, after.delegation
    if was and now and now.share < was.share and _on_host(now) > _on_host(was):
        return f"only {now}, down from {was.delegated} of {was.total}"
    if before.repair and before.repair.recipes and _gave_up(after):
        return f"no longer repaired: it passed with {', '.join(before.repair.recipes)}"
    return None


def _on_host(delegation: Delegation) -> int:
    return delegation.total - delegation.delegated


def _gave_up(result: Result) -> bool:
    """Whether a search for recipes ended by itself, and found none."""
    return bool(result.repair and result.repair.recipes is None and not result.repair.out_of_time)


def _compare_results(before: Result, after: Result) -> Kind | None:
    if before.status.is_failure and after.status.is_failure:
        return None if same_failure(before, after) else Kind.CHANGED
    if after.status.is_failure:
        return Kind.REGAINED if _fails_out_of_reach_of(after, before) else Kind.BROKE
    if before.status.is_failure:
        unchecked = _fails_out_of_reach_of(before, after) or _stops_short(after, before)
        return Kind.LOST if unchecked else Kind.FIXED
    if before.status is after.status:
        return None
    return Kind.REGAINED if after.status is Status.PASS else Kind.LOST


def _fails_out_of_reach_of(failure: Result, other: Result) -> bool:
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


def same_failure(before: Result, after: Result) -> bool:
    if (before.status, before.stage) != (after.status, after.stage):
        return False
    if after.fails_beyond(before.edition) or before.fails_beyond(after.edition):
        return True
    if (
        before.edition != after.edition
        and after.stage is Stage.COMPARE
        and not before.confirmed_ops
    ):
        # The rest of the message describes the call and the limit.
        return len({_raw_message(one).partition(":")[0] for one in (before, after)}) == 1
    if before.confirmed_ops and after.confirmed_ops:
        return before.confirmed_ops == after.confirmed_ops
    return same_error(_raw_message(before), _raw_message(after))


def _raw_message(result: Result) -> str:
    return result.tool_message or result.message
