"""Render the HTML pages."""

import functools
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from torch_conformance.contracts import registry
from torch_conformance.core.files import LOG
from torch_conformance.core.messages import without_colour
from torch_conformance.core.vocabulary import Stage
from torch_conformance.core.wording import outcome_of, plural, starred, verdict_text
from torch_conformance.reporting.analysis.ranking import blamed_tool, named_ops
from torch_conformance.reporting.dashboard.artifacts import REPRODUCER, RunFiles
from torch_conformance.reporting.dashboard.grid import FILTERS, GLYPHS, PAGES, page_of
from torch_conformance.reporting.dashboard.links import badge_of, link, link_to
from torch_conformance.reporting.dashboard.measurements import side_by_side
from torch_conformance.reporting.dashboard.summary import best_by_model
from torch_conformance.reporting.dashboard.trends import FLAKY_NIGHTS
from torch_conformance.reporting.dashboard.view import View
from torch_conformance.reporting.runs.merge import Report
from torch_conformance.reporting.runs.run import Run
from torch_conformance.reporting.wording import RECIPE, minimize_commands, size_text

ASSETS = "assets"
FRONT_PAGE = "index.html"
#: By file, which is also its template's name: its title, and whether a view has anything for it.
#: The front page is last, so that it is the last to be replaced.
TOP_PAGES: dict[str, tuple[str, Callable[[View], object]]] = {
    "trends.html": ("Trends", lambda view: view.nights),
    "measurements.html": ("Speed and size", lambda view: view.measured),
    "ops.html": ("Op coverage", lambda view: True),
    "faults.html": ("Silent faults", lambda view: view.faults),
    FRONT_PAGE: ("Overview", lambda view: True),
}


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
        outcome=lambda result: starred(outcome_of(result), result),
        verdict=verdict_text,
        blamed=blamed_tool,
        named_ops=named_ops,
        size=size_text,
        day=lambda moment: f"{moment.day} {moment:%b %Y}",
        minute=lambda moment: f"{moment.day} {moment:%b %Y, %H:%M} UTC",
        seconds=lambda value: f"{value:.2f} s" if value < 10 else f"{value:,.0f} s",
        latency=lambda value: f"{value * 1000:.3g} ms" if value < 0.999 else f"{value:.3g} s",
        figure=lambda value: f"{value:.3g}",
        uncoloured=without_colour,
    )
    # A link from a manifest could as well be `javascript:`.
    environment.tests["web_address"] = lambda link: link.startswith(("https://", "http://"))
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "sort_keys": True}
    environment.globals.update(
        GLYPHS=GLYPHS,
        STAGES=list(Stage),
        LOG=LOG,
        REPRODUCER=REPRODUCER,
        FILTERS=FILTERS,
        FLAKY_NIGHTS=FLAKY_NIGHTS,
        TOP_PAGES=TOP_PAGES,
        link=link,
        link_to=link_to,
        best_by_model=best_by_model,
        side_by_side=side_by_side,
        badge_of=badge_of,
        RECIPE=RECIPE,
    )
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
    for file, (_, has_content) in TOP_PAGES.items():
        if has_content(view):
            (out / file).write_bytes(templates().get_template(file).render(view=view).encode())
    _write_cell_pages(view, out, files, address_of)


def _write_cell_pages(
    view: View, out: Path, files: Mapping[int, RunFiles], address_of: Callable[[Run], str]
) -> None:
    (out / PAGES).mkdir(exist_ok=True)
    parts: Any = templates().get_template("parts.html").module
    report: Any = templates().get_template("report.html").module
    addresses = {id(run): f"../{quote(address_of(run))}" for run in view.table.runs}
    summaries = {name: text for run in view.table.runs for name, text in run.header.recipes.items()}

    def details(of: Report) -> Any:
        own, cell = files[id(of.run)], of.result.cell
        kept, dropped = own.artifacts.get(cell, {}), own.dropped.get(cell, ())
        log = own.short_logs.get(cell)
        minimize = minimize_commands(of.result, None if view.nights else of.run.folder)
        return report.details(of.result, kept, dropped, log, addresses[id(of.run)], minimize)

    def recipe_summary(name: str) -> str:
        if name in summaries:
            return summaries[name]
        return recipe.summary if (recipe := registry.recipes().get(name)) else ""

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
        "recipe_summary": recipe_summary,
    }
    cell: Any = templates().get_template("cell.html").make_module(common)
    for grid in view.grids:
        for row in grid.rows:
            routes = parts.routes(row, pill)
            for place in row.tiles.values():
                for tile in place:
                    page = cell.page(tile, place, row, routes)
                    (out / tile.page).write_bytes(page.encode())
