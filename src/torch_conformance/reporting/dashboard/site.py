"""Write the page of one run, or publish runs into a site that keeps their history."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import CELLS
from torch_conformance.reporting.dashboard.artifacts import RunFiles, files_of
from torch_conformance.reporting.dashboard.downloads import (
    BADGES,
    CSV,
    JSON,
    SUMMARY,
    write_downloads,
)
from torch_conformance.reporting.dashboard.grid import PAGES
from torch_conformance.reporting.dashboard.pages import ASSETS, write_pages
from torch_conformance.reporting.dashboard.view import View
from torch_conformance.reporting.history.index import (
    INDEX,
    RUN_NAME,
    RUNS,
    History,
    add_night,
    read_history,
    stored_name,
)
from torch_conformance.reporting.runs.merge import ExpectedCell, Table, merge
from torch_conformance.reporting.runs.run import HEADER, RESULTS, Run

FRONT_PAGE = "index.html"
#: All that publishing replaces, the front page last. Anything else in the folder is left alone.
_OWNED = (ASSETS, PAGES, BADGES, SUMMARY, JSON, CSV, "trends.html", "ops.html", FRONT_PAGE)
_STAGING = ".publishing"
_LOCK = ".publishing.lock"


def write_run_page(run: Run) -> Path:
    """Write index.html, with the pages that it links to, into the run's own folder."""
    for page in (run.folder / PAGES).glob(f"*-{'[0-9a-f]' * 8}.html"):
        page.unlink()
    write_pages(View(merge([run])), run.folder, {id(run): files_of(run)}, lambda _: "")
    return run.folder / FRONT_PAGE


def publish(
    runs: Iterable[Run], site: Path, keep: int | None = None, owed: Iterable[ExpectedCell] = ()
) -> View:
    """Add `runs` to the site's history as one night, and show the latest night.

    Everything is written aside first, so a failure up to then leaves the site as it was. One
    rename then replaces the history's index; publishing again mends whatever stops after that.
    """
    _refuse_foreign_folder(site)
    site.mkdir(parents=True, exist_ok=True)
    staging = site / _STAGING
    with FileLock(site / _LOCK):
        history = read_history(site)
        _remove(staging)
        (staging / INDEX).parent.mkdir(parents=True)
        try:
            history, view = _stage(merge(runs, owed), history, site, staging, keep)
            _swap_in(staging, site)
            _prune(history, site)
        finally:
            _remove(staging)
    return view


def _refuse_foreign_folder(site: Path) -> None:
    if site.exists() and not site.is_dir():
        raise InputError("is a file. Name a folder for the site.", site)
    taken = [name for name in (HEADER, *_OWNED) if (site / name).exists()]
    if taken and not (site / INDEX).exists():
        raise InputError(
            f"has its own {taken[0]} and is not a site that `conformance report` wrote. "
            "Name a new folder, or an existing site.",
            site,
        )


def _stage(
    table: Table, history: History, site: Path, staging: Path, keep: int | None
) -> tuple[History, View]:
    history, night, table = add_night(history, site, table, keep)
    recent = [table if n is night else n.read(site) for n in history.nights[-2:]]
    view = View(recent[-1], recent[0] if len(recent) > 1 else None, history.nights)
    files = {id(run): files_of(run) for run in view.table.runs}
    for run in table.runs:
        if not run.folder.resolve().is_relative_to((site / RUNS).resolve()):
            _store(run, staging / RUNS / stored_name(run), files.get(id(run)))
    write_pages(view, staging, files, lambda run: f"{RUNS.as_posix()}/{stored_name(run)}/")
    write_downloads(view, staging)
    (staging / INDEX).write_bytes(history.model_dump_json(by_alias=True).encode())
    return history, view


def _store(run: Run, folder: Path, files: RunFiles | None) -> None:
    """Keep a run in its own format, so that every command that reads runs reads old nights."""
    folder.mkdir(parents=True)
    (folder / HEADER).write_bytes(run.header.model_dump_json(by_alias=True).encode())
    (folder / RESULTS).write_bytes("".join(f"{r.to_json()}\n" for r in run.results).encode())
    if files:
        files.copy_to(folder)


def _swap_in(staging: Path, site: Path) -> None:
    (site / RUNS).mkdir(parents=True, exist_ok=True)
    for run in list((staging / RUNS).glob("*")):
        # The index may name this run already, so its results are never absent, even briefly.
        (site / RUNS / run.name).mkdir(exist_ok=True)
        for entry in list(run.iterdir()):
            _replace(entry, site / RUNS / run.name / entry.name)
    (staging / INDEX).replace(site / INDEX)
    for name in _OWNED:
        _replace(staging / name, site / name)


def _replace(new: Path, target: Path) -> None:
    if target.is_dir():
        target.rename(new.with_name(f"{new.name}.old"))
    new.replace(target)


def _prune(history: History, site: Path) -> None:
    """Only the latest night keeps logs and artifacts; a run that no night names goes whole."""
    named = {run.name for night in history.nights for run in night.runs}
    latest = {run.name for run in history.nights[-1].runs}
    for folder in list((site / RUNS).iterdir()):
        if re.fullmatch(RUN_NAME, folder.name) and folder.name not in latest:
            _remove(folder / CELLS if folder.name in named else folder)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
