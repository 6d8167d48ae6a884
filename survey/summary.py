"""How many pairs of a model and a backend get through, as Markdown.

    python survey/summary.py RUN...

It exits with 1 if fewer than the goal do. It reads any run with `repair: true`.
"""

import sys
from collections import defaultdict
from pathlib import Path

from torch_conformance import InputError, Status
from torch_conformance.core.vocabulary import THROUGH
from torch_conformance.reporting.runs.run import read_run

#: By kind of shapes, the share of the pairs that should get through.
GOALS = {"static": 0.98, "dynamic": 0.9}
HELD_OUT = "held-out"


def pairs_of(results, shapes):
    """A pair gets through if any of its exporters does."""
    pairs = defaultdict(list)
    for result in results:
        if result.status is not Status.UNAVAILABLE and result.shapes == shapes:
            pairs[result.model, result.backend].append(result)
    return pairs


def gets_through(results, *, plain=False):
    return any(one.status in THROUGH and not (plain and one.recipes) for one in results)


def row(name, pairs):
    counts = [sum(gets_through(one, plain=plain) for one in pairs) for plain in (True, False)]
    return f"| {name} | {len(pairs)} | {counts[0]} | {counts[1]} |"


def summary(pairs):
    groups = defaultdict(list)
    for (_, backend), results in sorted(pairs.items(), key=lambda item: item[0][1]):
        groups[f"`{backend}`"].append(results)
    groups["all"] = list(pairs.values())
    groups[HELD_OUT] = [one for one in pairs.values() if HELD_OUT in one[0].tags]
    lines = ["| | pairs | as they are | with repair |", "|---|---|---|---|"]
    lines += [*(row(name, own) for name, own in groups.items() if own), ""]
    for results in pairs.values():
        if not gets_through(results):
            left = results[0].repair.explanation[0] if results[0].repair else results[0].message
            lines.append(f"- `{results[0].cell}`: `{left.replace('`', '')}`")
    return "\n".join(lines)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        results = [one for run in sys.argv[1:] for one in read_run(Path(run)).results]
    except InputError as error:
        sys.exit(f"error: {error}")
    missed = not results
    for shapes, goal in GOALS.items():
        if pairs := pairs_of(results, shapes):
            print(f"With {shapes} shapes:\n\n{summary(pairs)}\n")
            missed |= sum(map(gets_through, pairs.values())) < goal * len(pairs)
    sys.exit(missed)
