"""Adding a night to a history, completing one, and removing one."""

import re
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
    name_by_date,
    stored_name,
)
from torch_conformance.reporting.history.joining import night_of
from torch_conformance.reporting.runs.merge import Table, collect_versions, is_rerun, merge
from torch_conformance.reporting.runs.run import Run, read_run


@dataclass(frozen=True)
class Addition:
    """A history after some runs were added to it."""

    history: History
    #: The night that they started or joined, and all its cells.
    night: Night
    table: Table
    is_new: bool


def check_night_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.:+-]{0,79}", name):
        raise InputError(f"--night '{name}': use up to 80 letters, digits and the signs ._:+-")


def add_runs(
    history: History, site: Path, table: Table, name: str | None, keep: int | None
) -> Addition:
    by_name = {night.name: night for night in history.nights}
    old = by_name.get(name) if name else night_of(table, history.nights, site)
    if old:
        table, replaced = _joined(old, table, site)
        night = _summarize(table, old.name, old.started, replaced)
    else:
        started = table.started or datetime.now(UTC)
        night = _summarize(table, name or name_by_date(started, by_name), started, [])
    nights = sorted((by_name | {night.name: night}).values(), key=lambda night: night.started)
    nights = nights[-keep:] if keep else nights
    older = [one.model_copy(update={"measured": {}}) for one in nights[:-RECENT_NIGHTS]]
    recent = nights[-RECENT_NIGHTS:]
    outcomes = history.outcomes.updated(
        [one.name for one in recent],
        night.name,
        {cell.address: cell.outcome for cell in table.cells.values()},
    )
    changed = history.model_copy(update={"nights": older + recent, "outcomes": outcomes})
    return Addition(changed, night, table, is_new=old is None)


def without_night(history: History, name: str) -> History:
    nights = [night for night in history.nights if night.name != name]
    if len(nights) == len(history.nights):
        raise InputError(unknown_name("night", name, [night.name for night in nights[-20:]]))
    if not nights:
        raise InputError(f"{name} is the site's only night. Delete the site's folder instead.")
    names = [night for night in history.outcomes.nights if night != name]
    outcomes = history.outcomes.of(names, history.outcomes.rows(names))
    return history.model_copy(update={"nights": nights, "outcomes": outcomes})


def _joined(night: Night, table: Table, site: Path) -> tuple[Table, list[StoredRun]]:
    """The night's runs with the new ones, and those that a rerun has replaced."""
    new = [run for run in table.runs if not any(one.is_start_of(run) for one in night.replaced)]
    others = [
        read_run(site / RUNS / stored.name)
        for stored in night.runs
        if not any(map(stored.is_start_of, new))
    ]
    kept = [old for old in others if not any(is_rerun(run, old) for run in new)]
    whole = merge([*new, *kept], [*night.unplanned, *table.unplanned])
    gone = [run for run in (*others, *new) if not any(run is one for one in whole.runs)]
    return whole, [*night.replaced, *map(_stored, gone)]


def _stored(run: Run) -> StoredRun:
    return StoredRun(name=stored_name(run), reported=len(run.results))


def _summarize(table: Table, name: str, started: datetime, replaced: Sequence[StoredRun]) -> Night:
    used: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
    night = Night(
        name=name,
        started=started,
        runs=list(map(_stored, table.runs)),
        replaced=list(replaced),
        commits=table.commits,
        scores=score(table),
        unplanned=table.unplanned,
    )
    for cell in table.cells.values():
        used[cell.key.backend] += [report.result.versions for report in cell.reports]
        if cell.result and (own := cell.result.measurements):
            figures = (own.latency_seconds, own.artifact_bytes, own.float32_relative_l2)
            night.measured.setdefault(cell.suite, {})[cell.key.cell] = figures
    night.versions = {backend: collect_versions(used[backend]) for backend in sorted(used)}
    for run, suite in zip(table.runs, table.suites, strict=True):
        if run.header.suite_digest:
            night.digests.setdefault(suite, run.header.suite_digest[:16])
    return night
