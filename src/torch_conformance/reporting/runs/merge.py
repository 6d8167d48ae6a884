"""Runs from several shards and machines as one table."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from torch_conformance.core.record import CellKey, Record, Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.core.wording import outcome_of, starred
from torch_conformance.reporting.runs.run import Run, RunHeader
from torch_conformance.reporting.runs.suites import (
    Address,
    pair_cells,
    suite_name,
    suite_names,
    suite_order,
)

#: Stands where a status would, for a cell that was planned and that no runner reported.
MISSING = "missing"
#: What the shards of one run have in common: their suite, their count and their cells.
Split = tuple[str, int, frozenset[str]]


class ExpectedCell(Record):
    """A cell that the night should have, whether or not a run planned it. Histories store it."""

    key: CellKey
    #: The matrix file, as the user named it.
    matrix: str
    #: The system that must report it, where the others can only convert it.
    os: str | None = None


@dataclass(frozen=True)
class Report:
    """What one runner says of a cell."""

    run: Run
    result: Result


@dataclass(frozen=True)
class MergedCell:
    """A cell of one suite, with what every runner says of it."""

    key: CellKey
    #: The matrix file that it comes from.
    suite: str
    #: Its id, followed by its suite where an earlier suite has the same id.
    name: str
    #: The one that counts comes first.
    reports: tuple[Report, ...]

    @property
    def address(self) -> Address:
        return self.suite, self.key.cell

    @cached_property
    def result(self) -> Result | None:
        return self.reports[0].result if self.reports else None

    @cached_property
    def status(self) -> str:
        if self.result is None:
            return MISSING
        return Status.UNAVAILABLE.value if is_untested(self.result) else self.result.status.value

    @cached_property
    def failed(self) -> bool:
        return self.result is not None and Status(self.status).is_failure

    @cached_property
    def outcome(self) -> str:
        return outcome_of(self.reports[0].result) if self.failed else self.status

    @cached_property
    def shown(self) -> str:
        """Its outcome, with the star of a pass that has caveats."""
        return starred(self.outcome, self.result) if self.result else self.outcome

    @property
    def measured(self) -> Report | None:
        return next((report for report in self.reports if report.result.measurements), None)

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
    """The cells of some runs, such as one night's."""

    #: Newest first.
    runs: tuple[Run, ...]
    #: The suite of each of `runs`.
    suites: list[str]
    #: By name, and in the order of their ids.
    cells: dict[str, MergedCell]
    #: The expected cells that no run planned, as when a runner never started.
    unplanned: list[ExpectedCell]

    @property
    def started(self) -> datetime | None:
        """When the last of its runs started."""
        return self.runs[0].header.started if self.runs else None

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
            for (_, count, _), present in _splits(self.runs, self.suites).items()
            for index in range(1, count + 1)
            if index not in present
        ]


def merge(runs: Iterable[Run], expected: Iterable[ExpectedCell] = ()) -> Table:
    """The same table whatever the order of `runs`, and however often one is named."""
    ordered = _newest_first(runs)
    suites = suite_names([run.header for run in ordered])
    keys: dict[Address, CellKey] = {}
    reports: defaultdict[Address, list[Report]] = defaultdict(list)
    for run, suite in zip(ordered, suites, strict=True):
        whole = run.header.shard.whole if run.header.shard else []
        for key in (*run.header.planned, *whole, *run.results):
            keys.setdefault((suite, key.cell), key)
        for result in run.results:
            reports[suite, result.cell].append(Report(run, result))
    for split, present in _splits(ordered, suites).items():
        # That some other host lacks the backend must not cover for a shard that is absent.
        for cell in split[2].difference(*present.values()):
            if not any(_evidence(report.result) for report in reports[split[0], cell]):
                reports[split[0], cell].clear()
    unplanned = _add_expected(_known_to(ordered, suites, expected), keys, reports)
    cells: dict[str, MergedCell] = {}
    order = {suite: suite_order(suite) for suite in {suite for suite, _ in keys}}
    for suite, cell in sorted(keys, key=lambda address: (address[1], order[address[0]])):
        name = f"{cell} in {suite}" if cell in cells else cell
        own = tuple(sorted(reports[suite, cell], key=_precedence))
        cells[name] = MergedCell(keys[suite, cell], suite, name, own)
    return Table(ordered, suites, cells, unplanned)


def is_untested(result: Result) -> bool:
    """Whether the host lacked something or ended the job, which says nothing of the backend."""
    by_the_host = result.failure is not None and result.failure.is_the_hosts
    return by_the_host or result.status is Status.UNAVAILABLE


def is_rerun(later: Run, earlier: Run) -> bool:
    """Whether it did the same job again on the same kind of machine, and reported no less."""
    return (
        later.header.started > earlier.header.started
        and _job(later.header) == _job(earlier.header)
        and _own_cells(later) >= _own_cells(earlier)
        and {key.cell for key in later.missing} <= {key.cell for key in earlier.missing}
    )


def fingerprint(header: RunHeader, results: Sequence[Result]) -> str:
    """Tells runs apart. Histories store it, so it reads only fields that every release has."""
    lines = [header.id, header.started.isoformat()]
    lines += [f"{r.cell} {r.status} {r.stage} {r.verdict} {r.message}" for r in results]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def collect_versions(sources: Iterable[dict[str, str]]) -> dict[str, list[str]]:
    versions: defaultdict[str, list[str]] = defaultdict(list)
    for package, version in sorted({pair for source in sources for pair in source.items()}):
        versions[package].append(version)
    return dict(versions)


def _newest_first(runs: Iterable[Run]) -> tuple[Run, ...]:
    """Each run once, and none that died and was run again."""
    distinct = {fingerprint(run.header, run.results): run for run in runs}
    marks = sorted(distinct, key=lambda mark: (distinct[mark].header.started, mark), reverse=True)
    return tuple(
        run
        for run in map(distinct.__getitem__, marks)
        if not (run.missing and any(is_rerun(other, run) for other in distinct.values()))
    )


def _job(header: RunHeader) -> tuple[object, ...]:
    host, shard = header.environment, header.shard
    machine = (host.os, host.machine, host.gpus, host.python.split(".")[:2])
    part = (shard.index, shard.count) if shard else header.suite_folder
    return suite_name(header.matrix), part, host.commit, machine


def _own_cells(run: Run) -> set[str]:
    """What it planned, without the cells that a search for recipes added."""
    found = {result.cell for result in run.results if result.repair_of}
    return {key.cell for key in run.header.planned} - found


def _known_to(
    runs: Sequence[Run], suites: Sequence[str], expected: Iterable[ExpectedCell]
) -> list[ExpectedCell]:
    """Without the cells that were not in the matrix when the runs of their suite started."""
    matrices: defaultdict[str, set[str]] = defaultdict(set)
    for header, suite in zip((run.header for run in runs), suites, strict=True):
        if header.left_out is not None:
            selected = (*header.planned, *(header.shard.whole if header.shard else ()))
            matrices[suite].update(header.left_out, (key.cell for key in selected))
    return [
        one
        for one in expected
        if (cells := matrices.get(suite_name(one.matrix))) is None or one.key.cell in cells
    ]


def _add_expected(
    expected: Iterable[ExpectedCell],
    keys: dict[Address, CellKey],
    reports: defaultdict[Address, list[Report]],
) -> list[ExpectedCell]:
    """Make missing the expected cells that no run of the right system has, and return them."""
    wanted = {(suite_name(one.matrix), one.key.cell): one for one in expected}
    planned = pair_cells(keys, wanted)
    unmet = []
    for address, one in wanted.items():
        own = reports[planned.get(address, address)]
        if address not in planned:
            keys[address] = one.key
        elif one.os is None or any(report.run.header.environment.os == one.os for report in own):
            continue
        elif not any(_evidence(report.result) > 1 for report in own):
            own.clear()
        unmet.append(one)
    return unmet


def _splits(runs: Sequence[Run], suites: Sequence[str]) -> dict[Split, dict[int, set[str]]]:
    """The shards of each split that are here, with their plans."""
    splits: defaultdict[Split, dict[int, set[str]]] = defaultdict(dict)
    for run, suite in zip(runs, suites, strict=True):
        if shard := run.header.shard:
            split = (suite, shard.count, frozenset(key.cell for key in shard.whole))
            splits[split][shard.index] = {key.cell for key in run.header.planned}
    return splits


def _evidence(result: Result) -> int:
    """How much a result proves: nothing, that it converts, an emulated failure, the real thing."""
    if is_untested(result):
        return 0
    if result.status is Status.CONVERTED:
        return 1
    return 2 if result.emulated else 3


def _precedence(report: Report) -> tuple[int, bool, bool]:
    """Among equals bad news wins, so that a pass on one machine hides no failure on another."""
    result = report.result
    return -_evidence(result), not result.status.is_failure, result.verdict is Verdict.EXPECTED
