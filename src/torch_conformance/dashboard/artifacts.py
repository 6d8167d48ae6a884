"""Which of a cell's files a page links to and a site keeps."""

import os
from dataclasses import dataclass
from pathlib import Path

from torch_conformance.results.record import Result
from torch_conformance.results.run import CELLS, LOG, Run
from torch_conformance.vocabulary import Status

REPRODUCER = "repro.py"
_FIRST = (REPRODUCER, "issue.md")
_LARGEST_LOG = 4 * 2**20
_LARGEST_ARTIFACT = 256 * 2**10
_BUDGET_PER_CELL = 2**20
# Nothing that a browser would run as a page of the site, as it would HTML, SVG or XML.
_TEXT_SUFFIXES = (".txt", ".log", ".md", ".py", ".cpp", ".json", ".mlir", ".mil")
_INERT_SUFFIXES = (*_TEXT_SUFFIXES, ".mlirbc", ".tosa", ".onnx", ".pt", ".pt2", ".npy", ".npz")


@dataclass(frozen=True)
class Artifact:
    path: str
    #: Its place in the run, with forward slashes.
    relative: str
    size: int

    def tail(self, lines: int, most_bytes: int = 8192) -> str:
        with Path(self.path).open("rb") as file:
            file.seek(max(self.size - most_bytes, 0))
            text = file.read(most_bytes).decode(errors="replace")
        return "\n".join(text.rstrip().splitlines()[-lines:])


def artifacts_of(run: Run) -> dict[str, dict[str, Artifact]]:
    """By cell and name: the log, and unless the cell passed, small files that help to repeat it."""
    cells = run.folder / CELLS
    if cells.is_symlink() or not cells.is_dir():
        return {}
    # A stored result may name any path, so it only picks among the folders that are really here.
    with os.scandir(cells) as entries:
        folders = {f"{CELLS}/{e.name}": e.path for e in entries if e.is_dir(follow_symlinks=False)}
    return {
        result.cell: _choose(result, folders[result.folder])
        for result in run.results
        if result.folder in folders
    }


def _choose(result: Result, folder: str) -> dict[str, Artifact]:
    with os.scandir(folder) as entries:
        files = {
            entry.name: Artifact(entry.path, f"{result.folder}/{entry.name}", entry.stat().st_size)
            for entry in entries
            if entry.is_file(follow_symlinks=False) and entry.stat().st_size
        }
    log = files.pop(LOG, None)
    chosen = {LOG: log} if log and log.size <= _LARGEST_LOG else {}
    if result.status is Status.PASS:
        return chosen
    budget = _BUDGET_PER_CELL
    for name in sorted(files, key=lambda name: (name not in _FIRST, files[name].size, name)):
        if name.endswith(_INERT_SUFFIXES) and files[name].size <= min(budget, _LARGEST_ARTIFACT):
            chosen[name] = files[name]
            budget -= files[name].size
    return chosen
