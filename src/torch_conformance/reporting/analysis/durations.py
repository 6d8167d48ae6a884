"""How long each model took, for balancing shards."""

from collections import defaultdict
from collections.abc import Iterable

from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Stage

_SHARED = (Stage.BUILD, Stage.REFERENCE, Stage.EXPORT)


def seconds_by_model(results: Iterable[Result]) -> dict[str, float]:
    """An export is made once for all its backends, so it is counted once."""
    totals: defaultdict[str, float] = defaultdict(float)
    exports: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for result in results:
        if not result.seconds:
            continue
        shared = sum(result.seconds.get(stage, 0) for stage in _SHARED)
        totals[result.model] += sum(result.seconds.values()) - shared + result.diagnosis_seconds
        export = (result.model, result.exporter, *result.axis_values(), *result.recipes)
        exports[export] = max(exports[export], shared)
    for (model, *_), seconds in exports.items():
        totals[model] += seconds
    return dict(totals)
