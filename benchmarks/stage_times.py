"""Where a run's time went."""

from collections import Counter

from torch_conformance.reporting.runs.run import read_run

SHARED = ("build", "reference", "export")


def seconds_by_stage(folder):
    results = read_run(folder).results
    # Cells that share an export each report its times, which were spent once.
    exports = {(one.model, *(one.seconds.get(stage, 0) for stage in SHARED)) for one in results}
    spent = Counter()
    for _, *seconds in exports:
        spent.update(dict(zip(SHARED, seconds, strict=True)))
    for result in results:
        spent.update({str(name): one for name, one in result.seconds.items() if name not in SHARED})
        spent["diagnosis"] += result.diagnosis_seconds
    return spent
