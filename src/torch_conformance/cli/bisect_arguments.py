"""Which cell and which versions the arguments of `conformance bisect` stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from torch_conformance.cli.explain import cell_of
from torch_conformance.cli.source_cell import cell_for_source
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.host import installed_version
from torch_conformance.reporting.analysis.diff import VersionMove
from torch_conformance.reporting.history.index import read_history
from torch_conformance.reporting.runs.discovery import find_runs
from torch_conformance.reporting.runs.merge import Report, Table, merge
from torch_conformance.runner.bisect.environments import public
from torch_conformance.runner.question import model_name
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import load_matrix


@dataclass(frozen=True)
class Target:
    """The cell to bisect."""

    cell: Cell
    #: The arguments that name it without any run.
    words: list[str]
    #: The versions of its packages in the older run and in the newer, as far as runs were named.
    old: Mapping[str, str] = field(default_factory=dict)
    new: Mapping[str, str] = field(default_factory=dict)


def target_of(
    what: Sequence[str], exporter: str | None, backend: str | None, matrix: Path | None
) -> Target:
    *places, last = what
    if not places:
        cell = cell_for_source(last, exporter, backend)
        words = [last, "--exporter", cell.exporter, "--backend", cell.backend]
        return Target(replace(cell, model=model_name(last)), words)
    if exporter or backend:
        raise InputError("a cell's id names its exporter and backend: leave out those options.")
    if len(places) > 2:
        raise InputError("name at most two runs, and then one cell.")
    if len(places) == 1 and (file := Path(places[0])).suffix in (".yaml", ".yml"):
        cells = {cell.id: cell for cell in load_matrix(file, Filters(cell=[last])).cells}
        if last not in cells:
            raise InputError(unknown_name("cell", last, cells), file)
        return Target(cells[last], list(what))
    reports = [
        _report_of(last, table, Path(place))
        for place in places
        for table in _tables(Path(place), nights=2 if len(places) == 1 else 1)
    ]
    cell, loaded = cell_of(reports[-1].run, last, matrix)
    return Target(cell, [str(loaded.file), last], *(report.result.versions for report in reports))


def moves_of(
    target: Target, packages: Sequence[str], starts: Sequence[str], ends: Sequence[str]
) -> list[VersionMove]:
    for flag, versions in (("--from", starts), ("--to", ends)):
        if versions and len(versions) != len(packages):
            raise InputError(f"give one {flag} for each --package.")
    if not (packages or target.old):
        raise InputError("name the releases: --package NAME --from VERSION --to VERSION.")
    old, new = ({_name(n): v for n, v in side.items()} for side in (target.old, target.new))
    moves = []
    for position, name in enumerate(map(_name, packages) if packages else old):
        start = starts[position] if starts else old.get(name)
        end = ends[position] if ends else new.get(name) or installed_version(name)
        if start and end and _version(start) != _version(end):
            moves.append(VersionMove(name, str(_version(start)), str(_version(end))))
        elif packages:
            known = f"both ends are {start}" if start and end else "a version is not known"
            raise InputError(f"{name}: {known}. Name two with --from and --to.")
    if not moves:
        other = "the other run" if target.new else "this environment"
        raise InputError(
            f"every package of this cell has the same version in {other}. "
            "Name others with --package, --from and --to."
        )
    return moves


def _tables(path: Path, nights: int) -> list[Table]:
    latest = read_history(path).nights[-nights:]
    return [night.read(path) for night in latest] or [merge(find_runs(path))]


def _report_of(cell: str, table: Table, path: Path) -> Report:
    if cell not in table.cells:
        raise InputError(unknown_name("cell", cell, table.cells), path)
    if not table.cells[cell].reports:
        raise InputError(f"{cell} is missing here. Name a run that has it.", path)
    return table.cells[cell].reports[0]


def _name(package: str) -> str:
    try:
        return canonicalize_name(package, validate=True)
    except InvalidName:
        raise InputError(f"'{package}' is not a package's name. Write, say, onnxruntime.") from None


def _version(text: str) -> Version:
    try:
        return Version(public(text))
    except InvalidVersion:
        raise InputError(f"'{text}' is not a version. Write, say, 1.20.1.") from None
