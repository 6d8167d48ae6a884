"""Results in words, the same for pytest and the command line."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from torch_conformance.core.record import ModelFacts, Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.core.wording import blocker_text, outcome_text, plural, verdict_text
from torch_conformance.reporting.analysis.scores import place_of
from torch_conformance.reporting.runs.writer import LATEST

RECIPE = (
    "A recipe is a named change to the model, its graph or a tool's options that gets it past "
    "something the route lacks. The result is still compared with the unchanged model."
)


def failure_text(result: Result) -> str:
    """Why a cell fails the run, ending with the command that repeats it."""
    lines = [f"{result.cell}: {outcome_text(result)}: {result.message}".removesuffix(": ")]
    lines += [f"  {blocker_text(blocker)}" for blocker in result.blockers]
    if result.verdict not in (None, Verdict.EXPECTED):
        entry = f" ({result.expectation.entry})" if result.expectation else ""
        lines.append(f"  {verdict_text(result)}: {result.verdict_detail}{entry}")
    if result.rerun:
        lines.append(f"  rerun: {result.rerun}")
    return "\n".join(lines)


def caveat_lines(results: Iterable[Result]) -> list[str]:
    """The footnotes to the stars: each caveat, after the cells that have it."""
    cells: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        for caveat in result.caveats:
            cells[caveat].append(result.cell)
    return [f"* {', '.join(own)}: {caveat}" for caveat, own in cells.items()]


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


def size_text(facts: ModelFacts) -> str:
    """Such as `29k parameters, 2 x GPT2Block`."""
    count = plural(facts.parameters, "parameter")
    for unit, size in (("k", 1e3), ("M", 1e6), ("B", 1e9)):
        if facts.parameters >= size:
            count = f"{float(f'{facts.parameters / size:.3g}'):g}{unit} parameters"
    return f"{count}, {facts.blocks}" if facts.blocks else count


def minimize_commands(result: Result, run: Path | None) -> str | None:
    """What cuts a failure down. Without the folder of its run, the cell is run again first."""
    stopped = result.failure is not None and result.failure.is_interruption
    if result.status not in (Status.FAIL, Status.CRASH) or stopped or not (run or result.rerun):
        return None
    if run and run.is_relative_to(Path.cwd()):
        run = run.relative_to(Path.cwd())
    command = shlex.join(["conformance", "minimize", str(run or LATEST), result.cell])
    return command if run else f"{result.rerun}\n{command}"
