"""Each backend's op coverage and wrong results, as Markdown.

python ops/summary.py RUN...
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from exclusions import EXCLUDED
from write_matrices import sample_counts

from torch_conformance import InputError, Stage, Status
from torch_conformance.reporting.runs.run import read_run

RIGHT, WRONG, PARTLY, NOTHING = "all samples pass", "wrong result", "some pass", "none passes"
UNSPLIT, NOT_RUN = "fails, samples not run", "not run"
STATES = (RIGHT, WRONG, PARTLY, NOTHING, UNSPLIT, NOT_RUN)


def is_wrong(result):
    return result.status is Status.FAIL and result.stage is Stage.COMPARE


def says_something(result):
    return result.status not in (Status.INVALID, Status.UNAVAILABLE, Status.CONVERTED)


def state_of(whole, parts, count):
    """From an op's cell, and those of its `count` samples that ran."""
    if whole is None:
        return NOT_RUN
    if any(map(is_wrong, [whole, *parts])):
        return WRONG
    if whole.status is Status.PASS:
        return RIGHT
    if count > 1 and len(parts) < count:
        return UNSPLIT
    return PARTLY if any(part.status is Status.PASS for part in parts) else NOTHING


def summary(results):
    counts = sample_counts()
    wholes, parts, through = {}, defaultdict(list), defaultdict(set)
    for result in filter(says_something, results):
        _, op, *number = result.model.split(".")
        if not number and result.status is Status.PASS:
            through[result.backend].add(op)
        if number:
            parts[result.backend, op].append(result)
        elif not result.recipes:
            wholes[result.backend, op] = result
    lines = [
        f"{len(counts)} of {len(counts) + len(EXCLUDED)} Core ATen ops, {counts.total()} samples.",
        "",
        f"| backend | {' | '.join(STATES)} | pass, with repair too |",
        "|---" * (len(STATES) + 2) + "|",
    ]
    wrong = []
    for backend in sorted({result.backend for result in results}):
        states = Counter()
        for op, count in counts.items():
            whole, own = wholes.get((backend, op)), parts[backend, op]
            states[state_of(whole, own, count)] += 1
            wrong += [*filter(is_wrong, own)] or [*filter(is_wrong, filter(None, [whole]))]
        figures = [*(states[state] for state in STATES), len(through[backend])]
        lines.append(f"| {backend} | {' | '.join(map(str, figures))} |")
    return "\n".join([*lines, "", *(f"- `{one.cell}`: `{one.message}`" for one in wrong)])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        print(summary([one for run in sys.argv[1:] for one in read_run(Path(run)).results]))
    except InputError as error:
        sys.exit(f"error: {error}")
