"""Results in words, the same for pytest and the command line."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from torch_conformance.matrix.loading import default_matrix
from torch_conformance.results.merge import outcome_of
from torch_conformance.results.record import Blocker, Result
from torch_conformance.results.scores import place_of
from torch_conformance.vocabulary import Status, Verdict


def rerun_command(cell_id: str, matrix: Path) -> str:
    words = ["conformance", "run", "--no-cache", "--cell", cell_id]
    if matrix.absolute() != default_matrix().absolute():
        words[2:2] = ["--matrix", str(matrix)]
    return shlex.join(words)


def outcome_text(result: Result) -> str:
    """Such as `fail at convert`."""
    return f"{outcome_of(result)}{' (emulated)' if result.emulated else ''}"


def blocker_text(blocker: Blocker) -> str:
    parts = [
        blocker.op + (f" x{blocker.count}" if blocker.count > 1 else ""),
        f"in {blocker.module}" if blocker.module else "",
        f"at {blocker.source}" if blocker.source else "",
        f"({blocker.kind})" if blocker.kind else "",
        "" if blocker.confirmed else "(inferred, not confirmed)",
    ]
    return " ".join(filter(None, parts))


def failure_text(result: Result) -> str:
    """Why a cell fails the run, ending with the command that repeats it."""
    lines = [f"{result.cell}: {outcome_text(result)}: {result.message}".removesuffix(": ")]
    lines += [f"  {blocker_text(blocker)}" for blocker in result.blockers]
    if result.verdict not in (None, Verdict.EXPECTED):
        entry = f" ({result.expectation.entry})" if result.expectation else ""
        lines.append(f"  {result.verdict}: {result.verdict_detail}{entry}")
    if result.rerun:
        lines.append(f"  rerun: {result.rerun}")
    return "\n".join(lines)


def needless_recipes(results: Iterable[Result]) -> list[str]:
    """A line for each cell with recipes whose plain cell gets just as far."""
    results = list(results)
    matching = [one for one in results if one.comparison and not one.status.is_failure]
    plain = {place_of(one): one for one in matching if not one.recipes}
    return [
        f"{twin.cell} {'passes' if twin.status is Status.PASS else 'converts'} as it is: "
        f"its recipes ({', '.join(result.recipes)}) are no longer needed."
        for result in results
        if result.recipes and (twin := plain.get(place_of(result)))
    ]
