"""Adding a night to a history, completing one, and removing one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.reporting.analysis.scores import score
from torch_conformance.reporting.history.index import (
    RECENT_NIGHTS,
    RUNS,
    History,
    Night,
    StoredRun,
    figures_of,
)
from torch_conformance.reporting.history.joining import night_of
from torch_conformance.reporting.runs.merge import (
    ExpectedCell,
    Table,
    collect_versions,
    is_rerun,
    merge,
)
from torch_conformance.reporting.runs.run import Run, read_run


@dataclass(frozen=True)
class Addition:
    """A history after some runs were added to it."""

    history: History
    #: The night that they started or joined, and all its cells.
    night: Night
    table: Table
    is_new: bool
    #: The runs that were named but are in another night already, each with that night's name.
    left_out: list[tuple[Run, str]]


def add_runs(
    history: History,
    site: Path,
    runs: Sequence[Run],
    expected: Sequence[ExpectedCell],
    name: str | None,
    keep: int | None,
) -> Addition:
    """A run stays in the night that first took it, so an old one never stands in for tonight's."""
    by_name = {night.name: night for night in history.nights}
    homes = [[night.name for night in history.nights if night.holds(run)] for run in runs]
    new = [run for run, home in zip(runs, homes, strict=True) if not home]
    if name is None and runs and not new:
        name = next(one for one in reversed(by_name) if any(one in home for home in homes))
    name = name or night_of(new, [one for home in homes for one in home], history.nights, site)
    pairs = list(zip(runs, homes, strict=True))
    own = [run for run, home in pairs if not home or name in home]
    left_out = [(run, home[-1]) for run, home in pairs if home and name not in home]
    if left_out and not own and not expected:
        run, home = left_out[0]
        problem = f"is in the night {home} already. To move it, first use --remove-night {home}."
        raise InputError(problem, run.folder)
    if old := by_name.get(name):
        # Today's matrix says nothing of what an earlier night should have had.
        expected = expected if old is history.nights[-1] else ()
        table, replaced = _joined(old, own, expected, site)
        night = _summarize(table, name, old.started, replaced)
    else:
        table = merge(own, expected)
        night = _summarize(table, name, table.started or datetime.now(UTC), [])
    nights = sorted((by_name | {name: night}).values(), key=lambda night: night.started)
    nights = _with_recent_measurements(nights[-keep:] if keep else nights, site)
    outcomes = history.outcomes.updated(
        [one.name for one in nights[-RECENT_NIGHTS:]],
        night.name,
        {cell.address: cell.shown for cell in table.cells.values()},
    )
    changed = history.model_copy(update={"nights": nights, "outcomes": outcomes})
    return Addition(changed, night, table, old is None, left_out)


def without_night(history: History, name: str) -> History:
    nights = [night for night in history.nights if night.name != name]
    if len(nights) == len(history.nights):
        raise InputError(unknown_name("night", name, [night.name for night in nights[-20:]]))
    if not nights:
        raise InputError(f"{name} is the site's only night. Delete the site's folder instead.")
    names = [night for night in history.outcomes.nights if night != name]
    outcomes = history.outcomes.of(names, history.outcomes.rows(names))
    return history.model_copy(update={"nights": nights, "outcomes": outcomes})


def _with_recent_measurements(nights: Sequence[Night], site: Path) -> list[Night]:
    recent = [night.name for night in nights if night.measured][-RECENT_NIGHTS:]
    kept = []
    for night in nights:
        if night.name not in recent:
            night = night.model_copy(update={"measured": {}, "measured_on": {}})
        elif not night.measured_on:
            # 0.1.0 stored the hosts in the runs alone.
            night = night.model_copy(update={"measured_on": _measured_on(night.read(site))})
        kept.append(night)
    return kept


def _measured_on(table: Table) -> dict[str, dict[str, str]]:
    hosts: dict[str, dict[str, str]] = {}
    for cell in table.cells.values():
        if report := cell.measured:
            hosts.setdefault(cell.suite, {})[cell.key.cell] = report.run.header.environment.label
    return hosts


def _joined(
    night: Night, runs: Sequence[Run], expected: Sequence[ExpectedCell], site: Path
) -> tuple[Table, list[StoredRun]]:
    """The night's runs with the new ones, and those that a rerun has replaced."""
    new = [run for run in runs if not any(one.is_start_of(run) for one in night.replaced)]
    others = [
        read_run(site / RUNS / stored.name)
        for stored in night.runs
        if not any(map(stored.is_start_of, new))
    ]
    kept = [old for old in others if not any(_replaces(run, old) for run in new)]
    whole = merge([*new, *kept], [*night.unplanned, *expected])
    gone = [run for run in (*others, *new) if not any(run is one for one in whole.runs)]
    return whole, [*night.replaced, *map(StoredRun.of, gone)]


def _replaces(run: Run, old: Run) -> bool:
    """`--resume` keeps a run's id, but may have changed any of its results."""
    same = [(one.id, one.started, one.suite_digest) for one in (run.header, old.header)]
    return is_rerun(run, old) or (same[0] == same[1] and run.header.matrix == old.header.matrix)


def _summarize(table: Table, name: str, started: datetime, replaced: Sequence[StoredRun]) -> Night:
    used: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
    night = Night(
        name=name,
        started=started,
        runs=list(map(StoredRun.of, table.runs)),
        replaced=list(replaced),
        commits=table.commits,
        scores=score(table),
        unplanned=table.unplanned,
        measured_on=_measured_on(table),
    )
    for cell in table.cells.values():
        used[cell.key.backend] += [report.result.versions for report in cell.reports]
        if cell.measured and (own := cell.measured.result.measurements):
            night.measured.setdefault(cell.suite, {})[cell.key.cell] = figures_of(own)
    night.versions = {backend: collect_versions(used[backend]) for backend in sorted(used)}
    for run, suite in zip(table.runs, table.suites, strict=True):
        if run.header.suite_digest:
            night.digests.setdefault(suite, run.header.suite_digest[:16])
    return night
