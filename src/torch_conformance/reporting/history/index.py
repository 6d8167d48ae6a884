"""A site's history: history/index.json lists the nights, and history/runs/ holds their runs.

Users keep this for years: add fields with defaults, never rename or remove one.
"""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, Field, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Record, first_fault
from torch_conformance.reporting.analysis.scores import Score, score
from torch_conformance.reporting.runs.merge import (
    ExpectedCell,
    Table,
    collect_versions,
    fingerprint,
    merge,
    started,
)
from torch_conformance.reporting.runs.run import Run, read_run

SCHEMA = 1
INDEX = Path("history", "index.json")
RUNS = Path("history", "runs")
RUN_NAME = r"\d{8}-[0-9a-f]{16}"
#: How many nights a cell's page looks back.
RECENT_NIGHTS = 30
_LATEST_SHARD = timedelta(hours=12)


class StoredRun(Record):
    #: Its folder under history/runs/: the day, and the fingerprint of its results.
    name: Annotated[str, Field(pattern=f"^{RUN_NAME}$")]
    reported: int

    def is_start_of(self, run: Run) -> bool:
        """Whether `run` is this one, perhaps resumed since."""
        return self.name == _name(run, self.reported)


class Night(Record):
    """The runs that were published together, and what the trends need of them."""

    started: AwareDatetime
    runs: list[StoredRun] = Field(min_length=1)
    commits: list[str] = Field(default_factory=list)
    scores: list[Score] = Field(default_factory=list)
    #: By backend, the versions of the packages that its cells used.
    versions: dict[str, dict[str, list[str]]] = Field(default_factory=dict)
    #: The cells of each outcome, such as `fail at convert`; only for the recent nights.
    outcomes: dict[str, list[str]] = Field(default_factory=dict)
    unplanned: list[ExpectedCell] = Field(default_factory=list)

    def read(self, site: Path) -> Table:
        return merge((read_run(site / RUNS / run.name) for run in self.runs), self.unplanned)


class History(Record):
    schema_version: int = Field(default=SCHEMA, alias="schema")
    #: Oldest first.
    nights: list[Night] = Field(default_factory=list)


class _Version(Record):
    schema_version: int = Field(alias="schema")


def stored_name(run: Run) -> str:
    return _name(run, len(run.results))


def read_history(site: Path) -> History:
    file = site / INDEX
    if not file.exists():
        return History()
    data = file.read_bytes()
    try:
        version = _Version.model_validate_json(data).schema_version
        if version > SCHEMA:
            raise InputError(
                f"has schema {version}, and this release reads up to {SCHEMA}. "
                "Upgrade torch-conformance.",
                file,
            )
        return History.model_validate_json(data)
    except ValidationError as error:
        raise InputError(
            f"damaged ({first_fault(error)}). Restore it, or publish into a new folder.", file
        ) from None


def add_night(
    history: History, site: Path, table: Table, keep: int | None
) -> tuple[History, Night, Table]:
    """The history with `table` in it, and the night that it starts or completes, as a whole."""
    nights = list(history.nights)
    if same := next((n for n in reversed(nights) if _overlaps(n, table.runs)), None) or (
        nights[-1] if nights and _completes(nights[-1], site, table) else None
    ):
        others = [run for run in same.runs if not any(map(run.is_start_of, table.runs))]
        runs = [*table.runs, *(read_run(site / RUNS / run.name) for run in others)]
        table = merge(runs, [*same.unplanned, *table.unplanned])
        night = _summarize(table)
        nights[nights.index(same)] = night
    else:
        night = _summarize(table)
        nights.append(night)
    nights.sort(key=lambda night: night.started)
    nights = nights[-keep:] if keep else nights
    old = [night.model_copy(update={"outcomes": {}}) for night in nights[:-RECENT_NIGHTS]]
    return history.model_copy(update={"nights": old + nights[-RECENT_NIGHTS:]}), night, table


def _overlaps(night: Night, runs: Sequence[Run]) -> bool:
    """Whether one holds all of the other. Sharing a run, say a weekly one, is not enough."""
    known = [[stored.is_start_of(run) for run in runs] for stored in night.runs]
    return all(map(any, known)) or all(map(any, zip(*known, strict=True)))


def _completes(night: Night, site: Path, table: Table) -> bool:
    """Whether these are shards that `night` is still waiting for."""
    if not table.absent_shards or table.commits != night.commits:
        return False
    if abs(table.started - night.started) > _LATEST_SHARD:
        return False
    before = night.read(site)
    after = merge([*before.runs, *table.runs])
    return len(before.absent_shards) - len(after.absent_shards) == len(table.runs)


def _summarize(table: Table) -> Night:
    outcomes: dict[str, list[str]] = {}
    used: dict[str, list[dict[str, str]]] = {}
    for cell in table.cells.values():
        outcomes.setdefault(cell.outcome, []).append(cell.id)
        used.setdefault(cell.key.backend, []).extend(r.result.versions for r in cell.reports)
    return Night(
        started=table.started,
        runs=[StoredRun(name=stored_name(run), reported=len(run.results)) for run in table.runs],
        commits=table.commits,
        scores=score(table),
        versions={backend: collect_versions(used[backend]) for backend in sorted(used)},
        outcomes=outcomes,
        unplanned=table.unplanned,
    )


def _name(run: Run, reported: int) -> str:
    return f"{started(run.header):%Y%m%d}-{fingerprint(run.header, run.results[:reported])}"
