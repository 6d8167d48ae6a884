"""TorchScript's errors, which bury the cause among source listings, read for one line."""

import re
from dataclasses import dataclass
from pathlib import Path

from torch_conformance.execution.messages import one_line

# A listing starts with its place, and underlines the guilty code.
_LISTING = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<line>\d+)[^\n]*\n'
    r'(?:(?!\s*File ")[^\n]*\n)*?(?P<code>[^\n]*)\n\s*~+.*<--- HERE'
)
_INTERPRETER = "The following operation failed in the TorchScript interpreter"
_RAISED = re.compile(r"^(?:[\w.]+\.)?\w*(?:Error|Exception): (.*)", re.MULTILINE)


@dataclass(frozen=True)
class ScriptError:
    cause: str
    #: `file:line` of the model's Python, and the text of that line.
    source: str | None = None
    code: str | None = None

    @property
    def summary(self) -> str:
        return f"{self.cause} ({Path(self.source).name})" if self.source else self.cause


def read_error(text: str) -> ScriptError:
    # Listings of `code/__torch__/...` show the saved file's own code, not the user's.
    listings = [found for found in _LISTING.finditer(text) if "__torch__" not in found["file"]]
    if _INTERPRETER in text:
        # A traceback: the cause and the innermost frame come last. The compiler puts them first.
        raised = _RAISED.findall(text.rpartition("<--- HERE")[2])
        cause = one_line(raised[0] if raised else text)
        listings.reverse()
    else:
        cause = one_line(re.split(r'^\s*File "', text, maxsplit=1, flags=re.MULTILINE)[0] or text)
    cause = cause.rstrip(":. ")
    if not listings:
        return ScriptError(cause)
    first = listings[0]
    return ScriptError(cause, f"{first['file']}:{first['line']}", first["code"].strip())


def trace_check_cause(text: str) -> str:
    """Why torch.jit.trace rejected its own trace, from a diff of two whole graphs."""
    reasons = re.findall(r"^ERROR: (.*?)[!.]", text, re.MULTILINE)
    cause = f"the trace failed torch's own check: {'; '.join(reasons) or one_line(text)}"
    removed, added = (
        dict.fromkeys(re.findall(rf"^\s*{sign} .*? = ((?!prim::)\w+::\w+)", text, re.MULTILINE))
        for sign in (r"-", r"\+")
    )
    if differing := [op for op in added if op not in removed][:3]:
        return f"{cause} (only the second has {', '.join(differing)})"
    return cause
