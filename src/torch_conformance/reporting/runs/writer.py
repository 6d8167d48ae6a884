"""Writing a run, so that whatever ends it, every finished cell stays."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import CELLS, write_atomically
from torch_conformance.core.record import CellKey, Result
from torch_conformance.reporting.runs.run import HEADER, RESULTS, Run, RunHeader, read_run

REPORTS = Path("reports")
LATEST = REPORTS / "latest"
_LOCK = ".lock"
#: What a run writes or deletes in its folder, beside its HTML pages.
_WRITTEN = (HEADER, RESULTS, CELLS, "assets", "pages")


def default_folder() -> Path:
    """A new one each time: running one cell again must not replace last night's whole run."""
    return REPORTS / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"


class RunWriter:
    """Holds a run's folder, and keeps its files in step with `run`."""

    def __init__(self, folder: Path, header: RunHeader, *, resume: bool = False) -> None:
        self._lock = FileLock(folder / _LOCK, thread_local=False)
        self._has_replaced_lines = False
        try:
            _refuse_to_overwrite(folder)
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self.run = _resumed(folder, header) if resume else _started(folder, header)
            self._write_header()
            self.rewrite(self.run.results)
        except Timeout:
            raise InputError("another run is writing here. Choose another --out.", folder) from None
        except OSError as error:
            problem = f"cannot be written: {error.strerror}. Choose another --out."
            raise InputError(problem, folder) from None
        if folder.parent == REPORTS.absolute() and (LATEST.is_symlink() or not LATEST.exists()):
            # A convenience, which a second run may be setting at this moment.
            with contextlib.suppress(OSError):
                LATEST.unlink(missing_ok=True)
                LATEST.symlink_to(folder.name)

    @property
    def closed(self) -> bool:
        return not self._lock.is_locked

    def rewrite(self, results: Iterable[Result]) -> None:
        """Replace all lines, and with them any that an interrupted run left torn."""
        self.run.results[:] = list(results)
        self._positions = {result.cell: n for n, result in enumerate(self.run.results)}
        lines = "".join(f"{result.to_json()}\n" for result in self.run.results)
        write_atomically(self.run.folder / RESULTS, lines.encode())

    def append(self, result: Result) -> None:
        """A later result of the same cell replaces the earlier one."""
        with (self.run.folder / RESULTS).open("a", encoding="utf-8") as file:
            file.write(f"{result.to_json()}\n")
        position = self._positions.setdefault(result.cell, len(self.run.results))
        self._has_replaced_lines |= position < len(self.run.results)
        self.run.results[position : position + 1] = [result]

    def set_planned(self, keys: Iterable[CellKey]) -> None:
        self.run.header.planned = list(keys)
        self._write_header()

    def close(self) -> None:
        # On a full disk the earlier lines stay, and a reader takes each cell's last.
        with contextlib.suppress(OSError):
            if self._has_replaced_lines and not self.closed:
                self.rewrite(self.run.results)
        self._lock.release()

    def _write_header(self) -> None:
        content = self.run.header.model_dump_json(by_alias=True)
        write_atomically(self.run.folder / HEADER, content.encode())


def _holds_a_run(folder: Path) -> bool:
    try:
        RunHeader.model_validate_json((folder / HEADER).read_bytes())
    except (FileNotFoundError, ValidationError):
        return False
    return True


def _refuse_to_overwrite(folder: Path) -> None:
    if not folder.is_dir() or _holds_a_run(folder):
        return
    taken = [name for name in _WRITTEN if os.path.lexists(folder / name)]
    taken += sorted(page.name for page in folder.glob("*.html"))
    # Our own lock is empty, and taking it would empty another program's.
    if (folder / _LOCK).exists() and (folder / _LOCK).stat().st_size:
        taken.append(_LOCK)
    if taken:
        problem = f"holds {taken[0]} but no run, so it is left alone. Choose another --out."
        raise InputError(problem, folder)


def _started(folder: Path, header: RunHeader) -> Run:
    if (folder / CELLS).exists():
        shutil.rmtree(folder / CELLS)
    return Run(folder, header, [])


def _resumed(folder: Path, header: RunHeader) -> Run:
    if not (folder / RESULTS).exists():
        return _started(folder, header)
    earlier = read_run(folder)
    before, now = earlier.header.environment.versions, header.environment.versions
    for name in sorted(before.keys() & now.keys()):
        if before[name] != now[name]:
            raise InputError(
                f"was started with {name} {before[name]}, and this is {now[name]}. "
                "Start a new run, without --resume.",
                folder,
            )
    if earlier.header.suite_digest not in (None, header.suite_digest):
        problem = "was started with another matrix, model or recipe file. Run without --resume."
        raise InputError(problem, folder)
    planned = {key.cell: key for key in (*earlier.header.planned, *header.planned)}
    earlier.header.planned = list(planned.values())
    earlier.header.other_folders += header.suite_folders + header.other_folders
    return earlier
