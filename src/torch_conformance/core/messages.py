"""Boiling a tool's output down to one line that a person can act on."""

import re
import signal
import traceback
from collections.abc import Iterator
from pathlib import Path

from torch_conformance.core.errors import CannotExecute, InvalidModel, StageFailure, Unavailable

MAX_LENGTH = 400
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ERROR_LINE = re.compile(r"\b(?:error|what\(\)):\s*(?:loc\(.*?\): )?(\S.*)", re.IGNORECASE)


#: How allocators, runtimes and compiler drivers say that memory ran out.
_NO_MEMORY = re.compile(
    r"(?:CUDA|CUDA error:|LLVM ERROR:|cc1plus:) out of memory|can't allocate memory"
    r"|Cannot allocate memory|std::bad_alloc|\bbad allocation|CUDA_ERROR_OUT_OF_MEMORY"
    r"|CUDA failure 2: out of memory|CU(?:BLAS|DNN)_STATUS_ALLOC_FAILED|virtual memory exhausted"
    r"|Failed to allocate memory for requested buffer|\bMemoryError\b"
    r"|Killed signal terminated program|unable to execute command: Killed"
)


def memory_complaint(text: str) -> str | None:
    """The line in which a tool says that memory ran out, if there is one."""
    return next((one_line(line) for line in text.splitlines() if _NO_MEMORY.search(line)), None)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def one_line(text: str) -> str:
    """The first line that says anything, joined to the next where it only introduces it."""
    lines = [" ".join(line.split()) for line in without_colour(text).splitlines() if line.strip()]
    line = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1])
    line = "".join(char if char.isprintable() else "?" for char in line[: MAX_LENGTH + 1])
    return line if len(line) <= MAX_LENGTH else f"{line[: MAX_LENGTH - 3]}..."


def mentions_error(output: str) -> bool:
    return _ERROR_LINE.search(without_colour(output)) is not None


def diagnostic_line(output: str) -> str:
    """The first `error:` of a compiler's output, without its location; else the first line."""
    found = _ERROR_LINE.search(without_colour(output))
    return one_line(found[1] if found else output)


def root_cause(error: BaseException) -> BaseException:
    """The error that the wrappers around it were raised `from`."""
    while error.__cause__ is not None:
        error = error.__cause__
    return error


def describe(error: BaseException) -> str:
    """An exception in one line."""
    if isinstance(error, StageFailure | InvalidModel | Unavailable | CannotExecute):
        return one_line(str(error))
    if text := one_line(str(error)):
        return one_line(f"{type(error).__name__}: {text}")
    # A bare `assert` says nothing itself, but its line does.
    frames = traceback.extract_tb(error.__traceback__)
    place = f" in {Path(frames[-1].filename).name}: {frames[-1].line}" if frames else ""
    return one_line(f"{type(error).__name__}{place}")


def describe_exit(code: int) -> str:
    if code < 0:
        return f"killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"


def chain_of(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
