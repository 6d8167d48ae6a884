"""TorchScript's errors, which bury the cause among source listings, read for one line."""

import linecache
import re
from dataclasses import dataclass
from pathlib import Path

from torch_conformance.core.messages import one_line

_SCRIPTED_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_TRACED_FRAME = re.compile(r"^\s*(\S.*\.py)\((\d+)\): \S+$", re.MULTILINE)
# The saved file's own code is under code/__torch__.
_NOT_THE_MODEL = re.compile(
    r"__torch__|-packages/torch/|/torch_conformance/(?:exporters|contracts)/"
)
_INTERPRETER = "The following operation failed in the TorchScript interpreter"
_FUNCTION_REPR = re.compile(r"<function (\S+) at 0x[0-9a-f]+>")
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
    frames = _SCRIPTED_FRAME.findall(text)
    if _INTERPRETER in text:
        # A traceback: the cause and the innermost frame come last. The compiler puts them first.
        raised = _RAISED.findall(text.rpartition("<--- HERE")[2])
        cause = one_line(raised[0] if raised else text)
        frames.reverse()
    else:
        cause = one_line(re.split(r'^\s*File "', text, maxsplit=1, flags=re.MULTILINE)[0] or text)
    cause = _FUNCTION_REPR.sub(r"\1", cause).removesuffix(" At").rstrip(":. ")
    return _located(cause, [*frames, *_TRACED_FRAME.findall(text)])


def _located(cause: str, frames: list[tuple[str, str]]) -> ScriptError:
    for file, line in frames:
        if not _NOT_THE_MODEL.search(file):
            code = linecache.getline(file, int(line)).strip()
            return ScriptError(cause, f"{file}:{line}", code or None)
    return ScriptError(cause)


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
    return _located(cause, _TRACED_FRAME.findall(text)).summary
