"""What the op suite has found: the distinct silent faults, and how far each op is supported."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from torch_conformance.core.record import Result, SilentFault
from torch_conformance.core.vocabulary import Failure

#: What may become of an op, in the order in which it is shown.
SUPPORT = ("right", "wrong", "partly refused", "refused")
_WHAT = {Failure.SHAPE: "shape", Failure.DTYPE: "type", Failure.STRUCTURE: "outputs"}


@dataclass(frozen=True)
class Cause:
    """The wrong results of one route that come down to the same ops, step and kind."""

    #: The plainest of them, and the cell that has it.
    fault: SilentFault
    result: Result
    #: Every cell in which it shows.
    results: tuple[Result, ...]

    @property
    def title(self) -> str:
        return f"{' + '.join(self.fault.ops)}: wrong {_WHAT.get(self.fault.failure, 'values')}"

    @property
    def recipes(self) -> list[str] | None:
        """Those that repair it, if a search has found any."""
        repairs = (one.repair.recipes for one in (self.result, *self.results) if one.repair)
        return next(filter(None, repairs), None)


def silent_faults(results: Iterable[Result]) -> list[Cause]:
    """By backend, and then by step and op."""
    groups: defaultdict[tuple[str, ...], list[tuple[SilentFault, Result]]] = defaultdict(list)
    for result in results:
        for fault in result.faults:
            groups[result.backend, result.exporter, *fault.cause].append((fault, result))
    return [
        Cause(*min(group, key=_complexity), tuple(result for _, result in group))
        for _, group in sorted(groups.items())
    ]


def _complexity(found: tuple[SilentFault, Result]) -> tuple[bool, int, bool, int, str]:
    fault, result = found
    is_its_own = fault.ops == [f"aten.{result.model.rpartition('.')[2]}"]
    axes = len(result.changed_axes())
    return not fault.reproducer, axes, not is_its_own, len(fault.call), result.cell


def support_by_route(results: Iterable[Result]) -> dict[str, Counter[str]]:
    """By what follows the op in a cell's id, how many ops have each kind of `SUPPORT`."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        if samples := result.samples:
            refused = "partly refused" if samples.right else "refused"
            kind = "wrong" if samples.wrong else refused if samples.refused else "right"
            counts[result.cell.partition("/")[2]][kind] += 1
    return dict(sorted(counts.items()))
