"""Results in words, the same for pytest and the command line."""

from collections.abc import Iterable

from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.core.wording import blocker_text, outcome_text, verdict_text
from torch_conformance.reporting.analysis.scores import place_of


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
