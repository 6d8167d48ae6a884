"""The stored format: history/index.json lists the nights, and history/runs/ holds their runs.

Users keep this for years: add fields with defaults, or raise the schema and migrate.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Measurements, Record, first_fault
from torch_conformance.reporting.analysis.scores import Score
from torch_conformance.reporting.history.outcomes import Outcomes
from torch_conformance.reporting.runs.merge import ExpectedCell, Table, fingerprint, merge
from torch_conformance.reporting.runs.run import Run, read_run

SCHEMA = 2
INDEX = Path("history", "index.json")
RUNS = Path("history", "runs")
RUN_NAME = r"\d{8}-[0-9a-f]{16}"
#: How many nights a cell's page looks back.
RECENT_NIGHTS = 30
Figures = tuple[float | None, float | None, float | None]


class StoredRun(Record):
    #: Its folder under history/runs/: the day, and the fingerprint of its results.
    name: Annotated[str, Field(pattern=f"^{RUN_NAME}$")]
    reported: int

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(name=stored_name(run), reported=len(run.results))

    def is_start_of(self, run: Run) -> bool:
        """Whether `run` is this one, perhaps resumed since. 0.1.0 stored runs with their paths."""
        return self.name.startswith(f"{run.header.started:%Y%m%d}") and any(
            self.name == stored_name(form, self.reported) for form in (run, run.original) if form
        )


class Night(Record):
    """The runs that belong together, and what the trends need of them."""

    #: What the user called it, or else its date.
    name: str = ""
    #: Set when it is first published, so that a late run moves it nowhere.
    started: AwareDatetime
    runs: list[StoredRun]
    #: The runs whose jobs were run again. Their folders are gone.
    replaced: list[StoredRun] = []
    commits: list[str] = []
    #: By suite, the digest of its matrix and model files.
    digests: dict[str, str] = {}
    scores: list[Score] = []
    #: By backend, the versions of the packages that its cells used.
    versions: dict[str, dict[str, list[str]]] = {}
    #: By suite and cell: latency, artifact size and error. Only for the latest measured nights.
    measured: dict[str, dict[str, Figures]] = {}
    #: By suite and cell, the host on which it was measured.
    measured_on: dict[str, dict[str, str]] = {}
    unplanned: list[ExpectedCell] = []

    def holds(self, run: Run) -> bool:
        return any(one.is_start_of(run) for one in (*self.runs, *self.replaced))

    def read(self, site: Path) -> Table:
        return merge((read_run(site / RUNS / run.name) for run in self.runs), self.unplanned)


class History(Record):
    schema_version: int = Field(default=SCHEMA, alias="schema")
    #: Oldest first.
    nights: list[Night] = []
    outcomes: Outcomes = Outcomes()


class _Version(Record):
    schema_version: int = Field(alias="schema")


class _Night1(Night):
    #: The ids of the cells with each outcome.
    outcomes: dict[str, list[str]] = {}


class _History1(Record):
    nights: list[_Night1] = []


def stored_name(run: Run, reported: int | None = None) -> str:
    return f"{run.header.started:%Y%m%d}-{fingerprint(run.header, run.results[:reported])}"


def figures_of(own: Measurements) -> Figures:
    return own.latency_seconds, own.artifact_bytes, own.float32_relative_l2


def name_by_date(started: datetime, taken: Collection[str]) -> str:
    day = f"{started.astimezone(UTC):%Y-%m-%d}"
    names = [day, *(f"{day}.{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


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
        if version < SCHEMA:
            return _migrated(_History1.model_validate_json(data))
        return History.model_validate_json(data)
    except ValidationError as error:
        raise InputError(
            f"damaged ({first_fault(error)}). Restore it, or publish into a new folder.", file
        ) from None


def _migrated(old: _History1) -> History:
    """Schema 1 had no names, and listed every cell on every night, without its suite."""
    nights: list[Night] = []
    for night in old.nights:
        name = name_by_date(night.started, {one.name for one in nights})
        nights.append(Night.model_validate(night.model_dump(exclude={"outcomes"}) | {"name": name}))
    columns = [
        {cell: outcome for outcome, cells in night.outcomes.items() for cell in cells}
        for night in old.nights[-RECENT_NIGHTS:]
    ]
    rows = {
        ("", cell): tuple(column.get(cell) for column in columns) for cell in set().union(*columns)
    }
    outcomes = Outcomes.of([night.name for night in nights[-RECENT_NIGHTS:]], rows)
    return History.model_validate(
        old.model_dump() | {"schema": SCHEMA, "nights": nights, "outcomes": outcomes}
    )
