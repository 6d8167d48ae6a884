"""What stands beside the pages: badges, a Markdown summary, JSON and CSV."""

import csv
import re
from pathlib import Path

from pydantic_core import to_json

from torch_conformance.core.axes import AXES
from torch_conformance.core.record import SCHEMA
from torch_conformance.reporting.analysis.scores import Score
from torch_conformance.reporting.dashboard.links import BADGES, badge_of
from torch_conformance.reporting.dashboard.pages import templates
from torch_conformance.reporting.dashboard.view import View
from torch_conformance.reporting.markdown import summary_markdown
from torch_conformance.reporting.runs.merge import MergedCell, Table

SUMMARY = "summary.md"
JSON = "results.json"
CSV = "results.csv"
_ROUTE = ("cell", "model", "exporter", "backend")
_MEASURED = ("latency_seconds", "eager_latency_seconds", "artifact_bytes", "float32_relative_l2")
# Scripts may count columns, so those that came after the first release go to the end.
_COLUMNS = (
    *_ROUTE,
    *list(AXES)[:3],
    *(
        "recipes",
        "status",
        "stage",
        "verdict",
        "message",
        "ops",
        "max_error",
        "relative_l2",
        "link",
    ),
    *("suite", "caveats", "sqnr_db", "delegated_share", *_MEASURED),
    *list(AXES)[3:],
)


def write_downloads(view: View, out: Path) -> None:
    summary = summary_markdown(
        view.started, view.headline[0], view.table, view.diff, view.scores, view.ranking
    )
    (out / SUMMARY).write_text(summary, encoding="utf-8")
    _write_json(view, out / JSON)
    _write_csv(view.table, out / CSV)
    (out / BADGES).mkdir()
    # Backwards, so that a backend in several suites ends with the badge of the first.
    for score in reversed([chart.latest for chart in view.charts]):
        (out / badge_of(score.backend)).write_text(_badge(score.backend, score), encoding="utf-8")
        own = out / badge_of(score.backend, score.suite)
        own.parent.mkdir(exist_ok=True)
        own.write_text(_badge(f"{score.backend} ({score.suite})", score), encoding="utf-8")


def _badge(name: str, score: Score) -> str:
    if score.share is None:
        text, colour = score.label, "#68707c"
    else:
        text = f"{score.passed}/{score.tried} pass{'*' if score.starred else ''}"
        colour = "#1a7f4b" if score.share >= 0.9 else "#946200" if score.share >= 0.5 else "#c0332b"
    if score.unavailable and score.tried:
        text = f"{text}, {score.unavailable} not run"
    if score.invalid:
        text, colour = f"{text}, {score.invalid} invalid", "#946200" if score.passed else "#c0332b"
    if score.missing and score.label != "missing":
        text, colour = f"{text}, {score.missing} missing", "#7048c4"
    name = "".join(filter(str.isprintable, name))
    return templates().get_template("badge.svg").render(name=name, text=text, colour=colour)


def _write_json(view: View, file: Path) -> None:
    cells = [
        {
            "cell": cell.key.cell,
            "suite": cell.suite,
            "status": cell.status,
            "reports": [{"run": r.run.header.id, "result": r.result} for r in cell.reports],
        }
        for cell in view.table.cells.values()
    ]
    document = {
        "schema": SCHEMA,
        "started": view.started,
        "night": view.nights[-1].name,
        "runs": [{"id": r.header.id, "environment": r.header.environment} for r in view.table.runs],
        "scores": view.scores,
        "cells": cells,
    }
    file.write_bytes(to_json(document, by_alias=True, inf_nan_mode="null"))


def _write_csv(table: Table, file: Path) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, _COLUMNS)
        writer.writeheader()
        for cell in table.cells.values():
            writer.writerow({name: _inert(value) for name, value in _csv_row(cell).items()})


def _csv_row(cell: MergedCell) -> dict[str, object]:
    row: dict[str, object] = {name: getattr(cell.key, name) for name in (*_ROUTE, *AXES)}
    row |= {"recipes": " ".join(cell.key.recipes), "status": cell.status, "suite": cell.suite}
    if result := cell.result:
        row |= {"stage": result.stage, "verdict": result.verdict, "message": result.message}
        row["ops"] = " ".join(sorted(result.confirmed_ops))
        if result.comparison:
            row["max_error"] = result.comparison.max_error
            row["relative_l2"] = result.comparison.relative_l2
            row["sqnr_db"] = result.comparison.sqnr_db
            row["caveats"] = " ".join(result.caveats)
        if result.delegation:
            row["delegated_share"] = result.delegation.share
        if result.measurements:
            row |= {name: getattr(result.measurements, name) for name in _MEASURED}
        if result.expectation:
            row["link"] = result.expectation.link
    return row


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+@-]", value):
        return f"'{value}"
    return value
