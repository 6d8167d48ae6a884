"""Runs from several shards and machines as one table."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PureWindowsPath

from torch_conformance.core.record import CellKey, Record, Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.core.wording import outcome_of
from torch_conformance.reporting.runs.run import Run, RunHeader

#: Stands where a status would, for a cell that was planned and that no runner reported.
MISSING = "missing"


class ExpectedCell(Record):
    """A cell that the night should have, whether or not a run planned it. Histories store it."""

    key: CellKey
    #: The matrix file, as the user named it.
    matrix: str


@dataclass(frozen=True)
class Report:
    """What one runner says of a cell."""

    run: Run
    result: Result


@dataclass(frozen=True)
class MergedCell:
    key: CellKey
    #: The matrix file that it comes from.
    suite: str
    #: The one that counts comes first.
    reports: tuple[Report, ...]

    @property
    def id(self) -> str:
        return self.key.cell

    @cached_property
    def result(self) -> Result | None:
        return self.reports[0].result if self.reports else None

    @cached_property
    def status(self) -> str:
        return self.reports[0].result.status.value if self.reports else MISSING

    @cached_property
    def failed(self) -> bool:
        return bool(self.reports) and self.reports[0].result.status.is_failure

    @cached_property
    def outcome(self) -> str:
        return outcome_of(self.reports[0].result) if self.reports else MISSING

    @property
    def dissent(self) -> list[Report]:
        """The other runners that got far enough to have a say, and say something else."""
        return [
            report
            for report in self.reports[1:]
            if _evidence(report.result) > 1 and outcome_of(report.result) != self.outcome
        ]

    @cached_property
    def surprise(self) -> Result | None:
        """The first result that its manifest did not expect, on whichever runner."""
        results = (report.result for report in self.reports)
        return next((r for r in results if r.verdict not in (None, Verdict.EXPECTED)), None)


@dataclass(frozen=True)
class Table:
    runs: tuple[Run, ...]
    #: By id, and in the order of their ids.
    cells: dict[str, MergedCell]
    #: The cells that were owed and that no run planned, as when a runner never started.
    unplanned: list[ExpectedCell]

    @property
    def started(self) -> datetime:
        """When the last of its runs started."""
        return max(started(run.header) for run in self.runs)

    @property
    def results(self) -> list[Result]:
        return [cell.result for cell in self.cells.values() if cell.result]

    @property
    def commits(self) -> list[str]:
        return sorted({commit for run in self.runs if (commit := run.header.environment.commit)})

    @property
    def versions(self) -> dict[str, list[str]]:
        """Every version of each package that took part."""
        hosts = [run.header.environment for run in self.runs]
        return collect_versions(
            [{"python": host.python} | host.versions for host in hosts]
            + [result.versions for run in self.runs for result in run.results]
        )

    @property
    def absent_shards(self) -> list[str]:
        """The shards that others were split from and that are not here, as `2/4`."""
        return [
            f"{index}/{count}"
            for (count, _), present in _splits(self.runs).items()
            for index in range(1, count + 1)
            if index not in present
        ]


def merge(runs: Iterable[Run], owed: Iterable[ExpectedCell] = ()) -> Table:
    """The same table whatever the order of `runs`, and however often one is named."""
    distinct = {fingerprint(run.header, run.results): run for run in runs}
    newest_first = sorted(
        distinct, key=lambda mark: (started(distinct[mark].header), mark), reverse=True
    )
    ordered = tuple(distinct[mark] for mark in newest_first)
    known: dict[str, tuple[CellKey, str]] = {}
    reports: defaultdict[str, list[Report]] = defaultdict(list)
    for run in ordered:
        suite = _suite(run.header.matrix)
        whole = run.header.shard.whole if run.header.shard else []
        for key in (*run.header.planned, *whole, *run.results):
            known.setdefault(key.cell, (key, suite))
        for result in run.results:
            reports[result.cell].append(Report(run, result))
    unplanned = {one.key.cell: one for one in owed if one.key.cell not in known}
    known |= {cell: (one.key, _suite(one.matrix)) for cell, one in unplanned.items()}
    for (_, split), present in _splits(ordered).items():
        # That some other host lacks the backend must not cover for a shard that is absent.
        for cell in split.difference(*present.values()):
            if not any(_evidence(report.result) for report in reports[cell]):
                reports[cell].clear()
    cells = {
        cell: MergedCell(*known[cell], tuple(sorted(reports[cell], key=_precedence)))
        for cell in sorted(known)
    }
    return Table(ordered, cells, list(unplanned.values()))


def started(header: RunHeader) -> datetime:
    moment = header.environment.started
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def fingerprint(header: RunHeader, results: Sequence[Result]) -> str:
    """Tells runs apart. Histories store it, so it reads only fields that every release has."""
    lines = [header.id, started(header).isoformat()]
    lines += [f"{r.cell} {r.status} {r.stage} {r.verdict} {r.message}" for r in results]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def collect_versions(sources: Iterable[dict[str, str]]) -> dict[str, list[str]]:
    versions: defaultdict[str, list[str]] = defaultdict(list)
    for package, version in sorted({pair for source in sources for pair in source.items()}):
        versions[package].append(version)
    return dict(versions)


def _suite(matrix: str) -> str:
    """The matrix file, less the part of its path that differs from one runner to the next."""
    # A Windows path splits at either kind of slash, so this suits a runner of any system.
    path = PureWindowsPath(matrix)
    return path.name if path.anchor or ".." in path.parts else path.as_posix()


def _splits(runs: Iterable[Run]) -> dict[tuple[int, frozenset[str]], dict[int, set[str]]]:
    """For each count of shards and set of cells: the shards that are here, with their plans."""
    splits: defaultdict[tuple[int, frozenset[str]], dict[int, set[str]]] = defaultdict(dict)
    for run in runs:
        if shard := run.header.shard:
            whole = frozenset(key.cell for key in shard.whole)
            splits[shard.count, whole][shard.index] = {key.cell for key in run.header.planned}
    return splits


def _evidence(result: Result) -> int:
    """How much a result proves: nothing, that it converts, an emulated failure, the real thing."""
    if result.status is Status.UNAVAILABLE:
        return 0
    if result.status is Status.CONVERTED:
        return 1
    return 2 if result.emulated else 3


def _precedence(report: Report) -> tuple[int, bool, bool]:
    """Among equals bad news wins, so that a pass on one machine hides no failure on another."""
    result = report.result
    return -_evidence(result), not result.status.is_failure, result.verdict is Verdict.EXPECTED
