"""What to fix next: the blocking ops, by how many models each would let through."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Stage, Status


@dataclass(frozen=True)
class RankedOp:
    op: str
    #: The backend that has to change, or the exporter where the op stops the export.
    tool: str
    #: The models that have a plain cell with no other blocker.
    alone: tuple[str, ...]
    #: The models that also need other ops fixed, or a recipe.
    together: tuple[str, ...]
    #: The other ops that those models need.
    partners: tuple[str, ...]
    cells: tuple[str, ...]
    #: What is wrong with it, such as `no lowering`.
    kinds: tuple[str, ...]
    #: False when it was only ever inferred.
    confirmed: bool
    #: The sum over its models of one part in as many as the model needs fixed.
    score: float

    @property
    def effect(self) -> str:
        """Such as `unblocks 2 models alone, 1 more with other fixes`."""
        if not self.alone:
            return f"unblocks {_models(self.together)} with other fixes"
        more = f", {len(self.together)} more with other fixes" if self.together else ""
        return f"unblocks {_models(self.alone)} alone{more}"

    def __str__(self) -> str:
        return f"{self.op} on {self.tool}{'' if self.confirmed else ' (inferred)'}: {self.effect}"


def blamed_tool(result: Result) -> str | None:
    """Whose fault a cell's blockers are; None where the cell has not failed, or the model is."""
    if not result.status.is_failure or result.status is Status.INVALID:
        return None
    return result.exporter if result.stage is Stage.EXPORT else result.backend


def rank_blockers(results: Iterable[Result]) -> list[RankedOp]:
    """Best first. A failed export counts once, for its exporter, and not for every backend."""
    blocked: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if tool := blamed_tool(result):
            for op in _ops(result):
                blocked[op, tool].append(result)
    ranking = [_rank(op, tool, cells) for (op, tool), cells in blocked.items()]
    return sorted(ranking, key=lambda row: (-row.score, -len(row.alone), row.op, row.tool))


def _rank(op: str, tool: str, results: list[Result]) -> RankedOp:
    # A model is as near to passing as its nearest cell.
    nearest: dict[str, Result] = {}
    for result in sorted(results, key=lambda result: (_fixes_needed(result), result.cell)):
        nearest.setdefault(result.model, result)
    needed = {model: _fixes_needed(nearest[model]) for model in sorted(nearest)}
    blockers = [blocker for result in results for blocker in result.blockers if blocker.op == op]
    return RankedOp(
        op=op,
        tool=tool,
        alone=tuple(model for model, fixes in needed.items() if fixes == 1),
        together=tuple(model for model, fixes in needed.items() if fixes > 1),
        partners=tuple(sorted(set().union(*map(_ops, nearest.values())) - {op})),
        cells=tuple(sorted({result.cell for result in results})),
        kinds=tuple(sorted({blocker.kind for blocker in blockers if blocker.kind})),
        confirmed=any(blocker.confirmed for blocker in blockers),
        score=round(sum(1 / fixes for fixes in needed.values()), 9),
    )


def _ops(result: Result) -> set[str]:
    return {blocker.op for blocker in result.blockers}


def _fixes_needed(result: Result) -> int:
    return len(_ops(result)) + len(result.recipes)


def _models(names: tuple[str, ...]) -> str:
    return f"{len(names)} model{'' if len(names) == 1 else 's'}"
