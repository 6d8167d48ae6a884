"""What to fix next: the blocking ops, by how many models each would let through."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch_conformance.core.causes import ops_in
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.core.wording import plural
from torch_conformance.reporting.runs.merge import is_untested


@dataclass(frozen=True)
class RankedOp:
    """An op that blocks cells in one tool, and what fixing it would bring."""

    op: str
    #: The backend that has to change, or the exporter where the op stops the export.
    tool: str
    #: The models that have a plain cell that is not known to need any other fix.
    alone: tuple[str, ...]
    #: The models that also need other ops fixed, or a recipe.
    together: tuple[str, ...]
    #: The other ops that those models need.
    partners: tuple[str, ...]
    #: The cells that it blocks.
    blocked: tuple[Result, ...]
    #: What is wrong with it, such as `no lowering`.
    kinds: tuple[str, ...]
    #: False when it was only ever inferred.
    confirmed: bool
    #: Sum over models of 1 / fixes needed.
    score: float

    @property
    def effect(self) -> str:
        """Such as `unblocks 2 models alone, 1 more with other fixes`."""
        if not self.alone:
            return f"unblocks {plural(len(self.together), 'model')} with other fixes"
        more = f", {len(self.together)} more with other fixes" if self.together else ""
        return f"unblocks {plural(len(self.alone), 'model')} alone{more}"

    def __str__(self) -> str:
        return f"{self.op} on {self.tool}{'' if self.confirmed else ' (inferred)'}: {self.effect}"


def blamed_tool(result: Result) -> str | None:
    """Whose fault a cell's blockers are; None where the cell has not failed, or the model is."""
    if not result.status.is_failure or result.status is Status.INVALID or is_untested(result):
        return None
    return result.exporter if result.stage is Stage.EXPORT else result.backend


@dataclass(frozen=True)
class _Needs:
    """What stands between a failed cell and a pass."""

    result: Result
    ops: set[str]
    fixes: int


def rank_blockers(results: Iterable[Result]) -> list[RankedOp]:
    """Best first. A failed export counts once, for its exporter, and not for every backend."""
    results = list(results)
    alike: defaultdict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in results:
        alike[_model_on_backend(result)].append(result)
    blocked: defaultdict[tuple[str, str], list[_Needs]] = defaultdict(list)
    for result in results:
        if tool := blamed_tool(result):
            needs = _needs(result, alike[_model_on_backend(result)])
            for op in blocking_ops(result):
                blocked[op, tool].append(needs)
    ranking = [_rank(op, tool, cells) for (op, tool), cells in blocked.items()]
    return sorted(ranking, key=lambda row: (-row.score, -len(row.alone), row.op, row.tool))


def blocking_ops(result: Result) -> set[str]:
    return {blocker.op for blocker in result.blockers}


def named_ops(result: Result) -> set[str]:
    """Its blocking ops, and the ops that its errors name, such as what an op was exported as."""
    if not result.status.is_failure:
        return set()
    ops = {op for one in result.blockers for op in (one.op, *one.together_with)}
    texts = (result.message, result.tool_message or "", *(one.detail for one in result.blockers))
    return ops | {op.replace("::", ".") for text in texts for op in ops_in(text)}


def _model_on_backend(result: Result) -> tuple[str, ...]:
    return result.model, result.backend, *result.axis_values()


def _position(result: Result) -> int:
    return result.stage.position if result.stage else -1


def _needs(result: Result, alike: Sequence[Result]) -> _Needs:
    """A cell stops at its first stage that fails. The cells that got further show what follows."""
    further = [
        other
        for other in alike
        if other.exporter == result.exporter and set(other.recipes) > set(result.recipes)
    ]
    plain = [other for other in alike if not other.recipes]
    # What a recipe does to get past the export may also take away what the backend lacks.
    unknown = not further or result.stage is Stage.EXPORT
    if unknown and not any(other.status in THROUGH for other in plain):
        further += [other for other in plain if _position(other) > _position(result)]
    ops = blocking_ops(result).union(*map(blocking_ops, further))
    ways = [len(other.recipes) for other in further if other.status in THROUGH]
    if result.repair:
        ops.update(result.repair.ops)
    return _Needs(result, ops, max(len(ops) + len(result.recipes), min(ways, default=0)))


def _rank(op: str, tool: str, cells: list[_Needs]) -> RankedOp:
    # A model is as near to passing as its nearest cell. But a failed export stops every backend at
    # once, so what follows it on any of them counts.
    def distance(cell: _Needs) -> tuple[bool, int, str]:
        return cell.result.stage is Stage.EXPORT and cell.fixes == 1, cell.fixes, cell.result.cell

    nearest: dict[str, _Needs] = {}
    for cell in sorted(cells, key=distance):
        nearest.setdefault(cell.result.model, cell)
    needed = {model: nearest[model].fixes for model in sorted(nearest)}
    blockers = [one for cell in cells for one in cell.result.blockers if one.op == op]
    return RankedOp(
        op=op,
        tool=tool,
        alone=tuple(model for model, fixes in needed.items() if fixes == 1),
        together=tuple(model for model, fixes in needed.items() if fixes > 1),
        partners=tuple(sorted(set().union(*(cell.ops for cell in nearest.values())) - {op})),
        blocked=tuple(cell.result for cell in cells),
        kinds=tuple(sorted({blocker.kind for blocker in blockers if blocker.kind})),
        confirmed=any(blocker.confirmed for blocker in blockers),
        score=round(sum(1 / fixes for fixes in needed.values()), 9),
    )
