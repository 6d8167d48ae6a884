"""Changes and summaries as Markdown, for a CI job page or a pull request."""

import re
from collections.abc import Sequence
from datetime import datetime

from torch_conformance.core.wording import outcome_text, verdict_text
from torch_conformance.reporting.analysis.diff import Change, Diff, unexpected_cells
from torch_conformance.reporting.analysis.ranking import RankedOp
from torch_conformance.reporting.analysis.scores import Score
from torch_conformance.reporting.runs.merge import MergedCell, Table

# GitHub refuses a comment above 64 kB; the dashboard has the rest.
_MOST_ITEMS = 25
_LONGEST_TEXT = 240


def diff_markdown(diff: Diff) -> str:
    parts = [f"## {diff.headline}"]
    for kind, changes in diff.by_kind.items():
        lines = [_change_line(change) for change in changes[:_MOST_ITEMS]]
        parts += _section(f"### {kind.heading} ({len(changes)})", lines, len(changes))
    parts += _section("### Versions that moved", [code_span(str(move)) for move in diff.versions])
    return "\n\n".join(filter(None, [*parts, diff.note])) + "\n"


def summary_markdown(
    started: datetime,
    headline: str,
    table: Table,
    diff: Diff | None,
    scores: Sequence[Score],
    ranking: Sequence[RankedOp],
) -> str:
    parts = [f"# Conformance, {started:%Y-%m-%d %H:%M} UTC", f"**{headline}.**"]
    if missing := sum(cell.result is None for cell in table.cells.values()):
        shards = "".join(f" Shard {shard} is absent." for shard in table.absent_shards)
        parts.append(f"> **{missing} of {len(table.cells)} cells never reported.**{shards}")
    if diff:
        parts.append(diff_markdown(diff).rstrip())
    surprises = [
        _cell_line(
            table.cells[name], f"{verdict_text(result)}, {outcome_text(result)}", result.message
        )
        for name, result in unexpected_cells(table, diff).items()
    ]
    parts += _section(f"## Not as the manifests expect ({len(surprises)})", surprises)
    parts += ["## Backends", _score_table(scores)]
    if any(score.starred for score in scores):
        parts.append("A star marks passes with caveats. Each cell's page says what they are.")
    fixes = [f"{code_span(row.op)} on {code_span(row.tool)}: {row.effect}" for row in ranking[:10]]
    parts += _section("## What to fix next", fixes)
    return "\n\n".join(parts) + "\n"


def on_one_line(text: str) -> str:
    """Without line breaks, or the control characters that would steer a terminal."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _score_table(scores: Sequence[Score]) -> str:
    counts = ("passed", "failed", "converted", "missing", "invalid", "unavailable")
    rows = [
        ["backend", "suite", "share", *counts, "pass with recipes"],
        ["---", "---"] + ["--:"] * (len(counts) + 2),
    ]
    for score in scores:
        names = [code_span(name).replace("|", r"\|") for name in (score.backend, score.suite)]
        figures = [str(getattr(score, count)) for count in counts]
        rows.append([*names, score.label, *figures, f"+{score.rescued}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell_line(cell: MergedCell, what: str, message: str) -> str:
    return f"{code_span(cell.name)}: {what}" + (
        f"  \n  {code_span(message)}" if message.strip() else ""
    )


def _change_line(change: Change) -> str:
    line = _cell_line(change.cell, change.transition, change.message)
    command = change.bisect_command
    return f"{line}  \n  Which release: {code_span(command, whole=True)}" if command else line


def _section(heading: str, lines: Sequence[str], total: int | None = None) -> list[str]:
    shown = list(lines[:_MOST_ITEMS])
    if more := (total or len(lines)) - len(shown):
        shown.append(f"and {more} more")
    return [heading, "\n".join(f"- {line}" for line in shown)] if lines else []


def code_span(text: str, *, whole: bool = False) -> str:
    """A code span, the one place in Markdown where nothing is a tag, a link or a mention."""
    text = on_one_line(text)
    if len(text) > _LONGEST_TEXT and not whole:
        text = text[:_LONGEST_TEXT] + "…"
    ticks = max(map(len, re.findall("`+", text)), default=0)
    fence, gap = "`" * (ticks + 1), " " if ticks else ""
    return f"{fence}{gap}{text}{gap}{fence}"
