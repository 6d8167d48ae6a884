"""Which night some runs belong to: the one that they were started for, or else their date's."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path

from torch_conformance.core.errors import InputError
from torch_conformance.reporting.history.index import Night, name_by_date
from torch_conformance.reporting.runs.merge import Table, is_rerun, merge
from torch_conformance.reporting.runs.run import Run

_ASK = "Nothing was published. Say which night with --night NAME, or give it to `run` next time."


def night_of(new: Sequence[Run], beside: Sequence[str], nights: Sequence[Night], site: Path) -> str:
    """For runs that no night holds yet, given together with runs of the nights `beside`.

    Raises InputError where it cannot be known.
    """
    table = merge(new)
    started = table.started or datetime.now(UTC)
    carried = {run.header.night or f"{run.header.started:%Y-%m-%d}": run for run in table.runs}
    if len(carried) > 1:
        runs = ", ".join(f"{run.folder} of {name}" for name, run in sorted(carried.items()))
        raise InputError(f"these runs are of different nights: {runs}. {_ASK}")
    if name := next((run.header.night for run in new if run.header.night), None):
        return name

    alike = [night for night in nights if _has_same_code(night, table)]
    own = [(one, one.read(site)) for one in alike if _date(one) == started.date()]
    # All the jobs of a finished night, once more, are a second night on that date.
    own = [(night, old) for night, old in own if not (_finished(old) and _repeats(table, old))]
    waiting = [night for night, old in own if _awaits(old, table)]
    choices = waiting or [night for night, _ in own]
    before = [night for night in alike if _date(night) < started.date()][-1:]
    if new and not waiting and before:
        old = before[0].read(site)
        if old.runs and _awaits(old, table) and not _repeats(table, old):
            raise InputError(
                f"the night {before[0].name} lacks these runs, but they started on a later date, "
                f"{started:%Y-%m-%d}. {_ASK}"
            )
    if len(choices) > 1:
        names = " or ".join(night.name for night in choices)
        raise InputError(f"these runs could belong to the night {names}. {_ASK}")
    if beside and table.absent_shards and not choices:
        raise InputError(
            f"some of these runs are of the night {beside[-1]}, and {new[0].folder} is not. It may "
            f"be a rerun of that night, or part of a new one. {_ASK}"
        )
    return choices[0].name if choices else name_by_date(started, {one.name for one in nights})


def _date(night: Night) -> date:
    return night.started.astimezone(UTC).date()


def _has_same_code(night: Night, table: Table) -> bool:
    digests = zip(table.suites, (run.header.suite_digest or "" for run in table.runs), strict=True)
    return (not night.runs or set(table.commits) <= set(night.commits)) and all(
        digest.startswith(night.digests.get(suite, "")) for suite, digest in digests
    )


def _finished(night: Table) -> bool:
    return not night.absent_shards and not any(run.missing for run in night.runs)


def _repeats(table: Table, night: Table) -> bool:
    return bool(night.runs) and all(
        any(is_rerun(run, old) or is_rerun(old, run) for run in table.runs) for old in night.runs
    )


def _awaits(night: Table, table: Table) -> bool:
    """Whether each run is a job that the night lacks, or that died in it."""
    return all(_was_awaited(run, night) for run in table.runs)


def _was_awaited(run: Run, night: Table) -> bool:
    if reruns := [old for old in night.runs if is_rerun(run, old)]:
        return any(old.missing for old in reruns)
    after = merge([*night.runs, run], night.unplanned)
    return len(after.absent_shards) < len(night.absent_shards) or (
        len(after.unplanned) < len(night.unplanned)
    )
