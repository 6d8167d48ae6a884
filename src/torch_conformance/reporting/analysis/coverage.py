"""Which ops each backend is known to take, and which it is known not to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.reporting.runs.merge import MergedCell


@dataclass
class OpEvidence:
    """The names of the cells that speak for and against one op on one backend."""

    proven: list[str] = field(default_factory=list)
    #: A recipe may have replaced the op, so these do not prove that the backend has it.
    with_recipes: list[str] = field(default_factory=list)
    #: The op was converted and its emulation matched, but the backend never executed it.
    emulated: list[str] = field(default_factory=list)
    blocking: list[str] = field(default_factory=list)

    @property
    def state(self) -> str:
        if self.blocking:
            return "partial" if self.proven or self.emulated else "blocking"
        if self.proven:
            return "proven"
        if self.emulated:
            return "emulated"
        return "recipe" if self.with_recipes else "untested"

    @property
    def cells(self) -> list[str]:
        """Those that decide its state."""
        return self.blocking or self.proven or self.emulated or self.with_recipes


def op_coverage(cells: Iterable[MergedCell]) -> dict[str, dict[str, OpEvidence]]:
    """Evidence by op and backend. An op that is only in cells stopped by others has none."""
    ops: defaultdict[str, defaultdict[str, OpEvidence]] = defaultdict(
        lambda: defaultdict(OpEvidence)
    )
    for cell in cells:
        if (result := cell.result) is None:
            continue
        for op in set(result.ops):
            evidence = ops[op][result.backend]
            if result.status in THROUGH and result.stage is Stage.COMPARE:
                plain = evidence.proven if result.status is Status.PASS else evidence.emulated
                (evidence.with_recipes if result.recipes else plain).append(cell.name)
        reached_backend = result.stage and result.stage.position > Stage.EXPORT.position
        if cell.failed and result.status is not Status.INVALID and reached_backend:
            for op in result.confirmed_ops or _op_under_test(result):
                ops[op][result.backend].blocking.append(cell.name)
    return {op: dict(ops[op]) for op in sorted(ops)}


def _op_under_test(result: Result) -> set[str]:
    """A model that has one op, or is named after one of its ops, needs no diagnosis."""
    ops = set(result.ops)
    return ops if len(ops) == 1 else ops & {result.model}
