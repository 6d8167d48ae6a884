"""Find the runs that a path on the command line stands for."""

import os
from pathlib import Path

from torch_conformance.reporting.runs.run import Run, is_run, read_run


def find_runs(path: Path, *, allow_none: bool = False) -> list[Run]:
    """A run, or every run below a folder, as CI leaves them when it downloads its artifacts."""
    found = []
    for folder, subfolders, files in os.walk(path):
        if is_run(Path(folder)):
            found.append(Path(folder))
            subfolders.clear()
        # The runs in a site's history have been published already.
        elif "history" in subfolders and "index.html" in files:
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
    if not found and allow_none and path.is_dir():
        return []
    # Where there is none, read_run says what is wrong with the path.
    return [read_run(folder) for folder in sorted(found) or [path]]
