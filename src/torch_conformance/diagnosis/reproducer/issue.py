"""The text of issue.md."""

import platform
import re
from collections.abc import Mapping

from torch_conformance.core.record import Result

#: A file beyond this is named and not quoted: GitHub takes 65,536 characters in all.
MAX_QUOTED = 20_000
#: How many of the output's lines are quoted, from its end.
MAX_LINES = 40
_LANGUAGES = {"py": "python", "mlir": "mlir", "sh": "sh"}


def issue_text(
    result: Result, summary: str, files: Mapping[str, str], output: str, doubt: str | None
) -> str:
    route = f"{result.exporter} to {result.backend}"
    what = "gives wrong results" if result.stage == "compare" else f"fails at {result.stage}"
    versions = {**result.versions, "Python": platform.python_version()}
    lines = [line[:300] for line in output.strip().splitlines()[-MAX_LINES:]]
    # Where the packages are installed is of no use to a reader, and may name the user.
    printed = re.sub(r"[^\s\"']*-packages/", "", "\n".join(lines))
    parts = [
        f"# {route} {what}: {_inline(summary)}",
        "## Error",
        _block(result.message),
        "## To reproduce",
        f"**The script was not seen to reproduce this:** {_inline(doubt)}" if doubt else "",
        _block("python repro.py", "sh"),
        "It prints:",
        _block(printed),
        *(_file(name, text) for name, text in files.items()),
        "## Versions",
        "\n".join(f"- {name} {version}" for name, version in versions.items()),
        f"On {platform.system()} {platform.machine()}, device {result.device}.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _file(name: str, text: str) -> str:
    if len(text) > MAX_QUOTED:
        return f"### {name}\n\nToo long to quote: see the attached file."
    return f"### {name}\n\n{_block(text.strip(), _LANGUAGES.get(name.rpartition('.')[2], ''))}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _block(text: str, language: str = "") -> str:
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def _inline(text: str) -> str:
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"
