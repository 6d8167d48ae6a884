"""Render the HTML pages."""

import functools
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from torch_conformance.core.files import LOG
from torch_conformance.core.messages import without_colour
from torch_conformance.core.vocabulary import Stage
from torch_conformance.core.wording import outcome_of
from torch_conformance.reporting.analysis.ranking import blamed_tool
from torch_conformance.reporting.dashboard.artifacts import REPRODUCER, RunFiles
from torch_conformance.reporting.dashboard.grid import FILTERS, GLYPHS, PAGES, page_of
from torch_conformance.reporting.dashboard.trends import FLAKY_NIGHTS, charts
from torch_conformance.reporting.dashboard.view import View, plural
from torch_conformance.reporting.runs.merge import Report, started
from torch_conformance.reporting.runs.run import Run

ASSETS = "assets"


@functools.cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("torch_conformance.reporting.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        plural=plural,
        page=page_of,
        outcome=outcome_of,
        blamed=blamed_tool,
        started=started,
        day=lambda moment: f"{moment.day} {moment:%b %Y}",
        minute=lambda moment: f"{moment.day} {moment:%b %Y, %H:%M} UTC",
        seconds=lambda value: f"{value:.2f} s" if value < 10 else f"{value:,.0f} s",
        figure=lambda value: f"{value:.3g}",
        uncoloured=without_colour,
    )
    # A link from a manifest could as well be `javascript:`.
    environment.tests["web_address"] = lambda link: link.startswith(("https://", "http://"))
    environment.globals.update(GLYPHS=GLYPHS, STAGES=list(Stage), LOG=LOG, REPRODUCER=REPRODUCER)
    return environment


def write_pages(
    view: View, out: Path, files: Mapping[int, RunFiles], address_of: Callable[[Run], str]
) -> None:
    """`files` is by each run's `id()`.

    `address_of` gives the way from `out` to a run's folder, ending in a slash unless empty.
    """
    shutil.copytree(
        Path(__file__).with_name(ASSETS),
        out / ASSETS,
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    common = {"view": view, "FILTERS": FILTERS}
    _write(out / "index.html", "overview.html", common)
    _write(out / "ops.html", "ops.html", common)
    if view.nights:
        trends = {"charts": charts(view.nights), "FLAKY_NIGHTS": FLAKY_NIGHTS}
        _write(out / "trends.html", "trends.html", common | trends)
    _write_cell_pages(view, out, files, address_of)


def _write_cell_pages(
    view: View, out: Path, files: Mapping[int, RunFiles], address_of: Callable[[Run], str]
) -> None:
    (out / PAGES).mkdir(exist_ok=True)
    parts: Any = templates().get_template("parts.html").module
    report: Any = templates().get_template("report.html").module
    addresses = {id(run): f"../{quote(address_of(run))}" for run in view.table.runs}

    def details(of: Report, stages_done: int | None = None) -> Any:
        own, cell = files[id(of.run)], of.result.cell
        artifacts, log = own.artifacts.get(cell, {}), own.short_logs.get(cell)
        return report.details(of.result, stages_done, artifacts, log, addresses[id(of.run)])

    # Thousands of pages share these parts, so each is rendered once.
    host_facts = {id(run): report.host_facts(run.header.environment) for run in view.table.runs}
    facts = functools.cache(report.facts)

    def environment(of: Report) -> Any:
        options = tuple(
            (f"option {name}", str(value))
            for name, value in of.result.options.items()
            if value not in (None, [])
        )
        shared = facts((*of.result.versions.items(), *options))
        return report.environment(of.result, host_facts[id(of.run)], shared)

    pill = functools.cache(parts.pill)
    common = {
        "view": view,
        "head": parts.head("../"),
        "masthead": parts.masthead(view, "../", None),
        "pill": pill,
        "history": functools.cache(lambda past: parts.history(past, view.past.nights)),
        "details": details,
        "environment": environment,
    }
    cell: Any = templates().get_template("cell.html").make_module(common)
    for grid in view.grids:
        for row in grid.rows:
            routes = parts.routes(row, pill)
            for place in row.tiles.values():
                for tile in place:
                    page = cell.page(tile, place, row, routes)
                    (out / tile.page).write_bytes(page.encode())


def _write(file: Path, template: str, context: dict[str, Any]) -> None:
    file.write_bytes(templates().get_template(template).render(context).encode())
