"""Write the page of one run, or publish runs into a site that keeps their history."""

import functools
import gzip
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from filelock import BaseFileLock, FileLock

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import CELLS
from torch_conformance.reporting.dashboard.artifacts import files_of
from torch_conformance.reporting.dashboard.downloads import (
    CSV,
    JSON,
    SUMMARY,
    write_downloads,
)
from torch_conformance.reporting.dashboard.grid import PAGES
from torch_conformance.reporting.dashboard.links import BADGES
from torch_conformance.reporting.dashboard.local_paths import LocalPaths, without_local_paths
from torch_conformance.reporting.dashboard.pages import (
    ASSETS,
    TOP_PAGES,
    write_pages,
)
from torch_conformance.reporting.dashboard.pages import FRONT_PAGE as FRONT_PAGE
from torch_conformance.reporting.dashboard.view import View
from torch_conformance.reporting.history.index import (
    INDEX,
    RUN_NAME,
    RUNS,
    History,
    read_history,
    stored_name,
)
from torch_conformance.reporting.history.nights import (
    Addition,
    add_runs,
    without_night,
)
from torch_conformance.reporting.runs.merge import ExpectedCell, Table, merge
from torch_conformance.reporting.runs.run import COMPRESSED, HEADER, RESULTS, Run, check_night_name
from torch_conformance.reporting.runs.suites import suite_name

#: All that publishing replaces, the front page last. Anything else in the folder is left alone.
_OWNED = (ASSETS, PAGES, BADGES, SUMMARY, JSON, CSV, *TOP_PAGES)
_STAGING = ".publishing"
_LOCK = ".publishing.lock"


def write_run_page(run: Run) -> Path:
    """Write index.html, with the pages that it links to, into the run's own folder."""
    for page in (run.folder / PAGES).glob(f"*-{'[0-9a-f]' * 8}.html"):
        page.unlink()
    write_pages(View(merge([run])), run.folder, {id(run): files_of(run)}, lambda _: "")
    return run.folder / FRONT_PAGE


def publish(
    runs: Iterable[Run],
    site: Path,
    keep: int | None = None,
    expected: Iterable[ExpectedCell] = (),
    night: str | None = None,
) -> tuple[Addition, View]:
    """Add `runs` to the site's history as one night, and show the latest night."""
    check_night_name(night)
    clean = list(map(without_local_paths, runs))
    wanted = [one.model_copy(update={"matrix": suite_name(one.matrix)}) for one in expected]
    with _locked(site):
        added = add_runs(read_history(site), site, clean, wanted, night, keep)
        return added, _rewrite(site, added.history, added)


def remove_night(site: Path, name: str) -> View:
    if not (site / INDEX).is_file():
        raise InputError(
            "is not a site that `conformance report` wrote. Name one with --out.", site
        )
    with _locked(site):
        return _rewrite(site, without_night(read_history(site), name), None)


def _locked(site: Path) -> BaseFileLock:
    _refuse_foreign_folder(site)
    site.mkdir(parents=True, exist_ok=True)
    return FileLock(site / _LOCK)


def _rewrite(site: Path, history: History, added: Addition | None) -> View:
    """Everything is written aside first, so a failure up to then leaves the site as it was. One
    rename then replaces the history's index; publishing again mends whatever stops after that."""
    staging = site / _STAGING
    _remove(staging)
    (staging / INDEX).parent.mkdir(parents=True)
    try:
        view = _stage(history, added, site, staging)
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


def _stage(history: History, added: Addition | None, site: Path, staging: Path) -> View:
    @functools.cache
    def table_of(position: int) -> Table:
        night = history.nights[position]
        return added.table if added and night.name == added.night.name else night.read(site)

    view = View(table_of(-1), history, table_of)
    copies, is_shown = {}, added is not None and added.table is view.table
    for run in added.table.runs if added else ():
        if run.folder.resolve() != (site / RUNS / stored_name(run)).resolve():
            copies[id(run)] = replace(run, folder=staging / RUNS / stored_name(run))
            _store(run, copies[id(run)].folder, with_files=is_shown)
    files = {id(run): files_of(copies.get(id(run), run)) for run in view.table.runs}
    write_pages(view, staging, files, lambda run: f"{RUNS.as_posix()}/{stored_name(run)}/")
    write_downloads(view, staging)
    (staging / INDEX).write_bytes(history.model_dump_json(by_alias=True).encode())
    return view


def _store(run: Run, folder: Path, *, with_files: bool) -> None:
    """Keep a run in its own format, so that every command that reads runs reads old nights."""
    folder.mkdir(parents=True)
    header = run.header.model_dump_json(by_alias=True)
    results = "".join(f"{result.to_json()}\n" for result in run.results)
    for name, text in ((HEADER, header), (RESULTS, results)):
        # Without a time, the same run gives the same bytes.
        (folder / f"{name}{COMPRESSED}").write_bytes(gzip.compress(text.encode(), 6, mtime=0))
    if with_files:
        files_of(run).copy_to(folder, LocalPaths((run.original or run).header))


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
    if new.exists():
        new.replace(target)
    else:
        target.unlink(missing_ok=True)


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
