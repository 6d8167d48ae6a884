"""Which of a cell's files a page links to and a site keeps."""

import os
from dataclasses import dataclass
from pathlib import Path

from torch_conformance.results.merge import Report
from torch_conformance.results.run import CELLS, LOG
from torch_conformance.vocabulary import Status

REPRODUCER = "repro.py"
_FIRST = (LOG, REPRODUCER, "issue.md")
_LARGEST_LOG = 4 * 2**20
_LARGEST_ARTIFACT = 256 * 2**10
_BUDGET_PER_CELL = 2**20
# Nothing that a browser would run as a page of the site, as it would HTML, SVG or XML.
_INERT_SUFFIXES = frozenset(
    {".txt", ".log", ".md", ".py", ".cpp", ".json", ".mlir", ".mil"}
    | {".mlirbc", ".tosa", ".onnx", ".pt", ".pt2", ".npy", ".npz"}
)


@dataclass(frozen=True)
class Artifact:
    path: Path
    #: Its place in the run, with forward slashes.
    relative: str
    size: int

    def tail(self, lines: int, most_bytes: int = 8192) -> str:
        with self.path.open("rb") as file:
            file.seek(max(self.size - most_bytes, 0))
            text = file.read(most_bytes).decode(errors="replace")
        return "\n".join(text.rstrip().splitlines()[-lines:])


def artifacts_of(report: Report) -> dict[str, Artifact]:
    """The log, and of a cell that did not pass, the small files that help to repeat it."""
    folder = _own_folder(report)
    if folder is None:
        return {}
    with os.scandir(folder) as entries:
        sizes = {e.name: e.stat().st_size for e in entries if e.is_file(follow_symlinks=False)}
    names = [LOG] if sizes.get(LOG, _LARGEST_LOG) < _LARGEST_LOG else []
    if report.result.status is not Status.PASS:
        budget = _BUDGET_PER_CELL
        for name in sorted(sizes.keys() - {LOG}, key=lambda n: (n not in _FIRST, sizes[n], n)):
            if Path(name).suffix in _INERT_SUFFIXES and sizes[name] <= min(
                budget, _LARGEST_ARTIFACT
            ):
                names.append(name)
                budget -= sizes[name]
    return {
        name: Artifact(folder / name, f"{CELLS}/{folder.name}/{name}", sizes[name])
        for name in names
    }


def _own_folder(report: Report) -> Path | None:
    """A stored run may name any path: only a real folder directly under cells/ is read."""
    parent, _, name = (report.result.folder or "").partition("/")
    if parent != CELLS or not name.replace("-", "").replace("_", "").isalnum():
        return None
    cells = report.run.folder / CELLS
    folder = cells / name
    if len(name) > 200 or cells.is_symlink() or folder.is_symlink() or not folder.is_dir():
        return None
    return folder
