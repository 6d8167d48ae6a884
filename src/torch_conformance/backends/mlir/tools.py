"""Running LLVM-based command-line tools."""

import re
from collections.abc import Sequence
from pathlib import Path

from torch_conformance.contracts.job import Job, ToolCrash, ToolFailure

_BACKTRACE_FRAME = re.compile(r"^ *#\d+ 0x\w+ .*?\b(mlir::[\w:]+)", re.MULTILINE)
_ASSERTION = re.compile(r"Assertion .* failed|LLVM ERROR: .*")
_OP_DUMP = re.compile(r': (?:%\S+ = )?"[\w.]+"\(.*', re.DOTALL)


def without_op_dump(diagnostic: str) -> str:
    return _OP_DUMP.sub("", diagnostic)


def run_llvm_tool(command: Sequence[str], job: Job, executable: Path | None = None) -> None:
    """`job.run_tool`, but a crash names its place: the tool's first line only asks for a report."""
    try:
        job.run_tool(command, executable=executable)
    except ToolFailure as failure:
        # The tools' Python launchers turn a signal into an exit status.
        if "Stack dump:" in failure.output:
            raise ToolCrash(describe_crash(command[0], failure.output), failure.output) from None
        failure.args = (without_op_dump(str(failure)),)
        raise


def describe_crash(tool: str, output: str) -> str:
    if assertion := _ASSERTION.search(output):
        return f"{tool} crashed: {assertion[0]}"
    frame = _BACKTRACE_FRAME.search(output)
    return f"{tool} crashed in {frame[1]}" if frame else f"{tool} crashed"
