"""The ops whose results depart from eager's when each is given the reference's own inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.failures.ops import BATCH_BYTES
from torch_conformance.diagnosis.mismatches.rounding import Errors, errors_of, in_float64
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.graph.cutting import cut
from torch_conformance.graph.flat import tensors_of
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare

#: Small enough that a fault in the first layers is found without compiling the rest.
BATCH_OPS = 200


@dataclass(frozen=True)
class WrongOp:
    #: The op's position in `Graph.ops`.
    position: int
    problem: str
    errors: Errors | None
    #: Eager's outputs go wrong too when this one result is replaced with the backend's.
    decisive: bool


def wrong_ops(failed: FailedCell) -> Iterator[WrongOp]:
    """Layers repeat, so each line's first run comes first, in order, and then its other runs."""
    first: dict[tuple[str, Any], fx.Node] = {}
    repeats = []
    for op, summary in failed.summaries.items():
        # What `empty` returns is whatever was in memory.
        if summary.is_noop or op not in failed.graph.live or "empty" in str(op.target):
            continue
        if first.setdefault((summary.signature, op.meta.get("stack_trace")), op) is not op:
            repeats.append(op)
    for ops in (first.values(), repeats):
        batch: list[fx.Node] = []
        size = 0
        for op in ops:
            if batch and (
                len(batch) == BATCH_OPS or size + failed.summaries[op].size > BATCH_BYTES
            ):
                yield from _of_batch(batch, failed)
                batch, size = [], 0
            batch.append(op)
            size += failed.summaries[op].size
        yield from _of_batch(batch, failed) if batch else ()


def _of_batch(ops: Sequence[fx.Node], failed: FailedCell) -> Iterator[WrongOp]:
    found = failed.prober.isolated(lambda job, stages: _measure(ops, failed, job, stages))
    if not isinstance(found, Outcome):
        yield from found
    elif len(ops) > 1:
        # Some op does not get through on its own. The others can still be measured.
        yield from _of_batch(ops[: len(ops) // 2], failed)
        yield from _of_batch(ops[len(ops) // 2 :], failed)


def _measure(
    ops: Sequence[fx.Node], failed: FailedCell, job: Job, stages: Stages
) -> list[WrongOp] | Outcome:
    part = cut(failed.graph, ops, failed.replayable_calls, connected=False)
    seen: list[tuple[Call, list[torch.Tensor]]] = []
    outcome = failed.prober.send_subgraph(part, job, stages, seen)
    if not seen or len(seen[-1][1]) != len(seen[-1][0].expected):
        return outcome
    (call, actuals), rule = seen[-1], failed.rule()
    exact = in_float64(part.module, call.inputs)
    found: dict[fx.Node, WrongOp] = {}
    for at, (producer, value) in enumerate(part.producers):
        expected = call.expected[at]
        actual = _as_inside(actuals[at], expected, failed.failure.kind)
        one = Call("alone", (), expected, call.precise and call.precise[at])
        problem = compare([one], [actual], rule).problem
        if problem and producer not in found:
            found[producer] = WrongOp(
                failed.graph.ops.index(producer),
                problem.rpartition(" (alone")[0],
                exact and errors_of(actual, expected, exact[at]),
                _reaches_the_outputs(value, actual, failed, rule),
            )
            if found[producer].decisive:
                break
    return list(found.values())


def _as_inside(actual: torch.Tensor, expected: torch.Tensor, fault: Failure | None) -> torch.Tensor:
    """Undo what a backend does only to a model's outputs, unless that is the cell's fault."""
    if fault is not Failure.DTYPE:
        actual = actual.to(expected.dtype)
    if fault is not Failure.SHAPE and actual.numel() == expected.numel() == 1:
        actual = actual.reshape(expected.shape)
    return actual.to(expected.device)


def _reaches_the_outputs(
    value: fx.Node, actual: torch.Tensor, failed: FailedCell, rule: Rule
) -> bool:
    inputs = failed.replayable_calls[-1]
    expected = tensors_of(failed.graph.run(inputs))
    try:
        outputs = tensors_of(failed.graph.run(inputs, instead={value: actual.clone()}))
    except (RuntimeError, IndexError):
        # It has another shape or type, or is an index out of range.
        return True
    return compare([Call("", (), expected)], [outputs], rule).problem is not None
