"""`conformance diff`: what changed between two runs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torch_conformance.core.errors import InputError

if TYPE_CHECKING:
    from torch_conformance.reporting.analysis.diff import Diff
    from torch_conformance.reporting.runs.merge import Table

_SIDE = "A run, a folder of runs, or a site (its latest night)."
_STYLES = {
    "broke": "bold red",
    "missing": "bold magenta",
    "worse": "bold red",
    "fixed": "bold green",
}


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help=_SIDE)],
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one change a line.")] = False,
) -> None:
    """Say what broke, what was fixed and which versions moved; exit 1 if something broke."""
    from torch_conformance.reporting.analysis.diff import compare
    from torch_conformance.reporting.markdown import diff_markdown

    if markdown and as_json:
        raise InputError("--markdown and --json are two formats: give one.")
    changes = compare(_read(old), _read(new))
    if markdown:
        typer.echo(diff_markdown(changes), nl=False)
    elif as_json:
        _print_records(changes)
    else:
        _print_text(changes)
    raise typer.Exit(1 if changes.broke else 0)


def _read(path: Path) -> "Table":
    from torch_conformance.reporting.history.index import read_history
    from torch_conformance.reporting.runs.discovery import find_runs
    from torch_conformance.reporting.runs.merge import merge

    nights = read_history(path).nights
    return nights[-1].read(path) if nights else merge(find_runs(path))


def _print_records(changes: "Diff") -> None:
    for kind, group in changes.by_kind.items():
        for change in group:
            record = {
                "change": kind,
                "cell": change.cell.key.cell,
                "suite": change.cell.suite,
                "old": change.before and change.before.outcome,
                "new": change.after and change.after.outcome,
                "message": change.message,
                "bisect": change.bisect_command,
            }
            typer.echo(json.dumps(record))
    for move in changes.versions:
        moved = {"package": move.package, "old": move.before, "new": move.after}
        typer.echo(json.dumps({"change": "version", **moved}))


def _print_text(changes: "Diff") -> None:
    from rich.console import Console

    from torch_conformance.reporting.markdown import on_one_line

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    for kind, group in changes.by_kind.items():
        console.print(f"{kind.heading} ({len(group)})", style=_STYLES.get(kind, "bold"))
        lines = []
        for change in group:
            lines.append(f"  {on_one_line(change.cell.name)}: {change.transition}")
            if change.message:
                lines.append(f"      {on_one_line(change.message)}")
            if command := change.bisect_command:
                lines.append(f"      Which release: {on_one_line(command)}")
        console.out("\n".join(lines), end="\n\n")
    if changes.versions:
        console.print("Versions that moved", style="bold")
        console.out(
            "\n".join(f"  {on_one_line(str(move))}" for move in changes.versions), end="\n\n"
        )
    console.print(f"{changes.headline}.", style="bold")
    if changes.note:
        console.print(changes.note)
