"""Which of a cell's files a page shows and a site keeps."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import CELLS, LOG
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status
from torch_conformance.reporting.dashboard.local_paths import LocalPaths
from torch_conformance.reporting.runs.run import Run

T = TypeVar("T")
REPRODUCER = "repro.py"
_SHORT_LOGS = Path(CELLS, "logs.json")
_DROPPED = Path(CELLS, "dropped.json")
#: A CI job that deletes a large file before its upload leaves an empty one with this ending.
_DROPPED_SUFFIX = ".dropped"
_LOGS_BY_CELL = TypeAdapter(dict[str, str])
_NAMES_BY_CELL = TypeAdapter(dict[str, list[str]])
_LARGEST_SHORT_LOG = 8 * 2**10
_FIRST = (REPRODUCER, "issue.md")
_LARGEST_LOG = 4 * 2**20
_LARGEST_ARTIFACT = 256 * 2**10
_BUDGET_PER_CELL = 2**20
# Nothing that a browser would run as a page of the site, as it would HTML, SVG or XML.
_TEXT_SUFFIXES = (".txt", ".log", ".md", ".py", ".cpp", ".json", ".mlir", ".mil")
_INERT_SUFFIXES = (*_TEXT_SUFFIXES, ".mlirbc", ".tosa", ".onnx", ".pt", ".pt2", ".npy", ".npz")


@dataclass(frozen=True)
class Artifact:
    """A file in a cell's folder."""

    path: str
    #: Its place in the run, with forward slashes.
    relative: str
    size: int

    def content_without(self, paths: LocalPaths) -> bytes | None:
        content = Path(self.path).read_bytes()
        if not self.path.endswith(_TEXT_SUFFIXES):
            return paths.out_of_binary(content)
        return paths.out_of_text(content.decode(errors="replace")).encode()

    def tail(self, lines: int, most_bytes: int = 8192) -> str:
        with Path(self.path).open("rb") as file:
            file.seek(max(self.size - most_bytes, 0))
            text = file.read(most_bytes).decode(errors="replace")
        return "\n".join(text.rstrip().splitlines()[-lines:])


@dataclass(frozen=True)
class RunFiles:
    """What a site keeps of a run's cells/."""

    #: By cell and name: the log, and unless the cell passed, small files that help to repeat it.
    artifacts: dict[str, dict[str, Artifact]] = field(default_factory=dict)
    #: The short logs of the cells that passed, as text. Most cells are such, and making a folder
    #: for each, then deleting it a night later, would be half the work of publishing.
    short_logs: dict[str, str] = field(default_factory=dict)
    #: By cell that did not pass, the names of the files that could not be kept.
    dropped: dict[str, list[str]] = field(default_factory=dict)

    def copy_to(self, folder: Path, paths: LocalPaths) -> None:
        (folder / CELLS).mkdir()
        dropped = dict(self.dropped)
        for cell, artifacts in self.artifacts.items():
            for name, artifact in artifacts.items():
                if (content := artifact.content_without(paths)) is None:
                    dropped[cell] = sorted([*dropped.get(cell, ()), name])
                    continue
                (folder / artifact.relative).parent.mkdir(exist_ok=True)
                (folder / artifact.relative).write_bytes(content)
        (folder / _SHORT_LOGS).write_bytes(_LOGS_BY_CELL.dump_json(paths.out_of(self.short_logs)))
        (folder / _DROPPED).write_bytes(_NAMES_BY_CELL.dump_json(dropped))


def files_of(run: Run) -> RunFiles:
    cells = run.folder / CELLS
    if cells.is_symlink() or not cells.is_dir():
        return RunFiles()
    # A stored result may name any path, so it only picks among the folders that are really here.
    with os.scandir(cells) as entries:
        folders = {f"{CELLS}/{e.name}": e.path for e in entries if e.is_dir(follow_symlinks=False)}
    files = RunFiles(
        short_logs=_read_by_cell(run.folder / _SHORT_LOGS, _LOGS_BY_CELL),
        dropped=_read_by_cell(run.folder / _DROPPED, _NAMES_BY_CELL),
    )
    for result in run.results:
        if result.folder not in folders:
            continue
        chosen, dropped = _choose(result, folders[result.folder])
        if result.status is Status.PASS and chosen and chosen[LOG].size <= _LARGEST_SHORT_LOG:
            files.short_logs[result.cell] = chosen[LOG].tail(_LARGEST_SHORT_LOG, _LARGEST_SHORT_LOG)
        else:
            files.artifacts[result.cell] = chosen
        if dropped:
            files.dropped[result.cell] = dropped
    return files


def _read_by_cell(file: Path, kind: TypeAdapter[dict[str, T]]) -> dict[str, T]:
    if file.is_symlink() or not file.is_file():
        return {}
    try:
        return kind.validate_json(file.read_bytes())
    except ValidationError:
        raise InputError("damaged. Restore it, or delete it to go on without.", file) from None


def _choose(result: Result, folder: str) -> tuple[dict[str, Artifact], list[str]]:
    """The files to keep, and the names of the others."""
    with os.scandir(folder) as entries:
        found = [e for e in entries if result.status is not Status.PASS or e.name.startswith(LOG)]
    # Hidden files are the runner's own records, and Pages would not serve them.
    found = [entry for entry in found if not entry.name.startswith(".")]
    files = {
        entry.name: Artifact(entry.path, f"{result.folder}/{entry.name}", entry.stat().st_size)
        for entry in found
        if entry.is_file(follow_symlinks=False)
    }
    empty = {
        name for name, file in files.items() if not (file.size or name.endswith(_DROPPED_SUFFIX))
    }
    log = files.pop(LOG, None)
    chosen = {LOG: log} if log and 0 < log.size <= _LARGEST_LOG else {}
    budget = 0 if result.status is Status.PASS else _BUDGET_PER_CELL
    for name in sorted(files, key=lambda name: (name not in _FIRST, files[name].size, name)):
        if name.endswith(_INERT_SUFFIXES) and 0 < files[name].size <= min(
            budget, _LARGEST_ARTIFACT
        ):
            chosen[name] = files[name]
            budget -= files[name].size
    others = {entry.name for entry in found} - chosen.keys() - empty
    return chosen, sorted(name.removesuffix(_DROPPED_SUFFIX) for name in others)
