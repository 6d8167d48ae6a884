"""A run on disk: run.json (environment and plan), results.jsonl, and cells/.

In a site's history, the two files are compressed and end in .gz.
"""

import gzip
import re
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import Field, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.record import SCHEMA, CellKey, Record, Result, first_fault

RESULTS = "results.jsonl"
HEADER = "run.json"
COMPRESSED = ".gz"


def check_night_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w.:+-]{0,79}", name):
        raise InputError(f"--night '{name}': use up to 80 letters, digits and the signs ._:+-")


class Environment(Record):
    started: datetime
    host: str
    os: str
    machine: str
    python: str
    gpus: list[str] = []
    #: The commit of the repository that holds the matrix file.
    commit: str | None = None
    versions: dict[str, str] = {}

    @property
    def label(self) -> str:
        """Equal for two runs whose timings can be compared."""
        return f"{self.host} ({', '.join([f'{self.os} {self.machine}', *self.gpus])})"


class Shard(Record):
    index: int
    count: int
    #: The cells of all the shards together, so that one that never reports is seen to be missing.
    whole: list[CellKey] = []


class RunHeader(Record):
    """Written before the first cell starts."""

    schema_version: int = Field(default=SCHEMA, alias="schema")
    id: str
    environment: Environment
    #: The matrix file, as the user named it.
    matrix: str
    #: Of the matrix file and the files that it names, so that `--resume` mixes no two suites.
    suite_digest: str | None = None
    #: The name of the folder that holds the matrix file, to tell two of one name apart.
    suite_folder: str | None = None
    planned: list[CellKey]
    shard: Shard | None = None
    #: The ids of the matrix's cells that the run's filters did not select.
    left_out: list[str] | None = None
    #: What each recipe of the matrix's cells does.
    recipes: dict[str, str] = {}
    #: The night that it was started for. Without one, it belongs to the date of its start.
    night: str | None = None
    #: The working folder and the matrix file's, and others that logs are likely to name. A site
    #: takes them out of all that it publishes.
    suite_folders: list[str] = []
    other_folders: list[str] = []

    @property
    def started(self) -> datetime:
        moment = self.environment.started
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Stored = TypeVar("Stored", RunHeader, Result)


@dataclass(frozen=True)
class Run:
    folder: Path
    header: RunHeader
    results: list[Result]
    #: For a copy that is to be published: the run as its runner wrote it.
    original: "Run | None" = None

    @property
    def missing(self) -> list[CellKey]:
        """The planned cells that never reported."""
        reported = {result.cell for result in self.results}
        return [key for key in self.header.planned if key.cell not in reported]


def read_run(path: Path) -> Run:
    """Read a run, named by its folder or its results.jsonl. A cell's last line counts."""
    folder = path.parent if path.name.removesuffix(COMPRESSED) == RESULTS else path
    header, results = (_find(folder, name) for name in (HEADER, RESULTS))
    return Run(folder, _parse(RunHeader, _contents(header), header, None), _read_results(results))


def is_run(folder: Path) -> bool:
    return any(
        (folder / f"{name}{end}").is_file()
        for name in (HEADER, RESULTS)
        for end in ("", COMPRESSED)
    )


def _find(folder: Path, name: str) -> Path:
    for file in (folder / name, folder / f"{name}{COMPRESSED}"):
        if file.is_file():
            return file
    problem = f"not a run: it has no {name}. Name a folder that `conformance run` wrote."
    raise InputError(problem, folder)


def _contents(file: Path) -> bytes:
    data = file.read_bytes()
    try:
        return gzip.decompress(data) if file.suffix == COMPRESSED else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"damaged ({error}). Restore it or run again.", file) from None


def _read_results(file: Path) -> list[Result]:
    results: dict[str, Result] = {}
    for number, line in enumerate(_contents(file).splitlines(keepends=True), start=1):
        if not line.strip():
            continue
        try:
            result = _parse(Result, line, file, number)
        except InputError:
            # A run that was killed, or ran out of disk, ends in half a line: that cell is missing.
            if line.endswith(b"\n"):
                raise
        else:
            results[result.cell] = result
    return list(results.values())


def _parse(kind: type[Stored], data: bytes, file: Path, line: int | None) -> Stored:
    try:
        record = kind.model_validate_json(data)
    except ValidationError as error:
        problem = f"damaged ({first_fault(error)}). Restore it or run again."
        raise InputError(problem, file, line) from None
    if record.schema_version > SCHEMA:
        raise InputError(
            f"has schema {record.schema_version}, and this release reads up to {SCHEMA}. "
            "Upgrade torch-conformance.",
            file,
            line,
        )
    return record
