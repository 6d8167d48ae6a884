"""Find the runs that a path on the command line stands for."""

import os
from pathlib import Path

from torch_conformance.reporting.runs.run import HEADER, RESULTS, Run, read_run


def find_runs(path: Path) -> list[Run]:
    """A run, or every run below a folder, as CI leaves them when it downloads its artifacts."""
    found = []
    for folder, subfolders, files in os.walk(path):
        if HEADER in files or RESULTS in files:
            found.append(Path(folder))
            subfolders.clear()
        # The runs in a site's history are old news, and hidden folders hold none.
        elif "history" in subfolders and "index.html" in files:
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
    # Where there is none, read_run says what is wrong with the path.
    return [read_run(folder) for folder in sorted(found) or [path]]
