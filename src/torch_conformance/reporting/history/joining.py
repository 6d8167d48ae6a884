"""Which night some runs belong to, when the user has not said."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from torch_conformance.reporting.history.index import Night
from torch_conformance.reporting.runs.merge import Table, is_rerun, merge
from torch_conformance.reporting.runs.run import Run

#: So long after its night, a run on the same commit may as well be the next night's.
LATEST_RUN = timedelta(hours=12)


def night_of(table: Table, nights: Sequence[Night], site: Path) -> Night | None:
    """The night that already holds these runs or is waiting for them. None for a new night."""
    if table.started is None:
        return None
    started = table.started
    shared = [_shared_runs(night, table.runs) for night in nights]
    for night, known in zip(reversed(nights), reversed(shared), strict=True):
        # Having one run in common, say a weekly one, is not enough.
        if len(known) == len(table.runs) or (known and _all_among(night, known)):
            return night
    candidates = [
        (night, known)
        for night, known in zip(nights, shared, strict=True)
        if (not night.runs or set(table.commits) <= set(night.commits))
        and (any(run.header.shard for run in known) or _is_in_time(table, night, nights))
    ]
    candidates.sort(key=lambda pair: (not pair[1], abs(pair[0].started - started)))
    return next((night for night, known in candidates if _fills(table, known, night, site)), None)


def _shared_runs(night: Night, runs: Sequence[Run]) -> list[Run]:
    stored = (*night.runs, *night.replaced)
    return [run for run in runs if any(one.is_start_of(run) for one in stored)]


def _all_among(night: Night, runs: Sequence[Run]) -> bool:
    return all(any(map(stored.is_start_of, runs)) for stored in night.runs)


def _is_in_time(table: Table, night: Night, nights: Sequence[Night]) -> bool:
    assert table.started is not None
    delay = table.started - night.started
    if not night.runs:
        return -LATEST_RUN <= delay <= timedelta()
    between = [other for other in nights if night.started < other.started < table.started]
    # Only a rerun goes back to an old commit, and no night begins just after another.
    moved_on = any(one.commits != night.commits for one in between if one.commits and night.commits)
    too_soon = len(between) == 1 and table.started - between[0].started <= LATEST_RUN
    return abs(delay) <= LATEST_RUN or moved_on or too_soon


def _fills(table: Table, known: Sequence[Run], night: Night, site: Path) -> bool:
    """Whether each new run is a job that the night lacks, or one of its jobs run again."""
    if not (known or table.absent_shards or night.unplanned):
        return False
    before = night.read(site)
    new = [run for run in table.runs if not any(run is one for one in known)]
    if before.runs and all(any(is_rerun(run, old) for run in new) for old in before.runs):
        return False
    return all(_was_awaited(run, before) or _has_sibling(run, known) for run in new)


def _was_awaited(run: Run, night: Table) -> bool:
    if reruns := [old for old in night.runs if is_rerun(run, old)]:
        return any(old.missing for old in reruns)
    after = merge([*night.runs, run], night.unplanned)
    return len(after.absent_shards) < len(night.absent_shards) or (
        len(after.unplanned) < len(night.unplanned)
    )


def _has_sibling(run: Run, known: Sequence[Run]) -> bool:
    """Whether it comes with another shard of the same split."""
    shard = run.header.shard
    return shard is not None and any(
        other.count == shard.count and other.index != shard.index and other.whole == shard.whole
        for one in known
        if (other := one.header.shard)
    )
