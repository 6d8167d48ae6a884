"""How much of the matrix each backend takes."""

from collections import Counter, defaultdict

from torch_conformance.core.record import CellKey, Record
from torch_conformance.core.vocabulary import Status
from torch_conformance.reporting.runs.merge import MISSING, MergedCell, Table
from torch_conformance.reporting.runs.suites import suite_order

#: Where a cell stands in the table. Cells with recipes share the place of their plain cell.
Place = tuple[str, ...]


class Score(Record):
    """One backend's plain cells in one suite. Histories store it."""

    suite: str
    backend: str
    passed: int = 0
    converted: int = 0
    #: With crashes and timeouts.
    failed: int = 0
    missing: int = 0
    invalid: int = 0
    unavailable: int = 0
    #: The places where the plain cell does not pass and one with recipes does.
    rescued: int = 0
    #: How many of those that passed have caveats.
    starred: int = 0

    @property
    def tried(self) -> int:
        """Missing and invalid cells count, or losing a model would leave the rate as it was."""
        return self.passed + self.converted + self.failed + self.missing + self.invalid

    @property
    def share(self) -> float | None:
        """None where no runner could execute the backend, which is not the same as zero."""
        if not self.passed and (self.converted or not (self.failed or self.invalid)):
            return None
        return self.passed / self.tried

    @property
    def label(self) -> str:
        if self.share is None:
            return "not executed" if self.converted else "missing" if self.missing else "not run"
        # Only all is 100%, and only none is 0%.
        percent = min(max(round(self.share * 100), self.share > 0), 99 + (self.share == 1))
        return f"{percent:d}%{'*' if self.starred else ''}"


def place_of(key: CellKey) -> Place:
    return key.model, key.backend, key.exporter, *key.axis_values()


def score(table: Table) -> list[Score]:
    groups: defaultdict[tuple[str, str], list[MergedCell]] = defaultdict(list)
    for cell in table.cells.values():
        groups[cell.suite, cell.key.backend].append(cell)
    order = sorted(groups, key=lambda group: (suite_order(group[0]), group[1]))
    return [_score(suite, backend, groups[suite, backend]) for suite, backend in order]


def _score(suite: str, backend: str, cells: list[MergedCell]) -> Score:
    plain = Counter(cell.status for cell in cells if not cell.key.recipes)
    passing = [cell.key for cell in cells if cell.status == Status.PASS]
    rescued = {place_of(key) for key in passing if key.recipes}
    rescued -= {place_of(key) for key in passing if not key.recipes}
    return Score(
        suite=suite,
        backend=backend,
        passed=plain[Status.PASS],
        converted=plain[Status.CONVERTED],
        failed=plain[Status.FAIL] + plain[Status.CRASH] + plain[Status.TIMEOUT],
        missing=plain[MISSING],
        invalid=plain[Status.INVALID],
        unavailable=plain[Status.UNAVAILABLE],
        rescued=len(rescued),
        starred=sum(cell.shown == f"{Status.PASS}*" for cell in cells if not cell.key.recipes),
    )
