"""The ops whose results differ from eager's when each is given the reference's own inputs."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.failures.ops import BATCH_BYTES
from torch_conformance.diagnosis.mismatches.rounding import Errors, errors_of, in_float64
from torch_conformance.diagnosis.probes.failed_cell import FailedCell, Results
from torch_conformance.diagnosis.probes.prober import Seen, one_output
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.graph.cutting import cut
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import is_uninitialised
from torch_conformance.tensors.comparison.outputs import Rule, compare
from torch_conformance.tensors.reference.eager import fresh

#: Small enough that a fault in the first layers is found without compiling the rest.
BATCH_OPS = 200
#: Another op may be wrong only on other inputs. A small batch gets this many of the cell's calls.
MAX_CALLS = 6


@dataclass(frozen=True)
class WrongOp:
    """An op that is out of tolerance on its own."""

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
        if summary.is_noop or op not in failed.graph.live or is_uninitialised(op.target):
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


def _positions(ops: Sequence[fx.Node], failed: FailedCell) -> list[int]:
    """Of the calls to measure these ops on. They are exported with the first."""
    calls, failing = failed.reference.calls, failed.failure.failed_call or 0
    # Data may decide a size, and then only calls that agree with the first can be used.
    first = [0, failing] if any(failed.subject.dynamic) else [failing, 0]
    room = BATCH_BYTES // (1 + sum(failed.summaries[op].size for op in ops))
    others = [at for at, call in enumerate(calls) if not call.extreme]
    positions = list(dict.fromkeys([*first, *others]))[: max(2, min(room, MAX_CALLS))]
    return [at for at in positions if at == 0 or failed.can_replay(calls[at].inputs)]


def _measure(
    ops: Sequence[fx.Node], failed: FailedCell, job: Job, stages: Stages
) -> list[WrongOp] | Outcome:
    calls = failed.reference.calls
    positions = {id(calls[at]): at for at in _positions(ops, failed)}
    part = cut(failed.graph, ops, [calls[at] for at in positions.values()], connected=False)
    seen: Seen = []
    outcome = failed.prober.send_subgraph(part, job, stages, seen)
    if not seen or any(len(actuals) != len(call.expected) for call, actuals in seen):
        return outcome
    rule = failed.rule()
    found: dict[fx.Node, WrongOp] = {}
    decisive_lines = set()
    for index, (origin, (call, actuals)) in enumerate(zip(part.origins, seen, strict=False)):
        exact = functools.cache(functools.partial(in_float64, part.module, call.inputs))
        for at, (op, value) in enumerate(part.producers):
            actual = _as_inside(actuals[at], call.expected[at], failed.failure.kind)
            if op in found and found[op].decisive:
                continue
            if problem := problem_of(seen, index, at, rule, actual):
                # Each test is a run of the model, so one layer's answer stands for the others'.
                line = (op.target, op.meta.get("stack_trace"))
                if line in decisive_lines or _decides(value, actual, positions[id(origin)], failed):
                    decisive_lines.add(line)
                found[op] = WrongOp(
                    failed.graph.ops.index(op),
                    problem,
                    exact() and errors_of(actual, call.expected[at], exact()[at]),
                    line in decisive_lines,
                )
    return sorted(found.values(), key=lambda one: one.position)


def problem_of(
    seen: Seen, index: int, at: int, rule: Rule, actual: torch.Tensor | None = None
) -> str | None:
    """What is wrong with output `at` in one call of a probe, or with `actual` in its place."""
    call, actuals = seen[index]
    # The limits of an extreme call depend on what the output usually is.
    usual = [one_output(one, at) for one, _ in seen if call.extreme and not one.extreme][:1]
    outputs = [*(one.expected for one in usual), actuals[at] if actual is None else actual]
    return compare([*usual, one_output(call, at)], outputs, rule).summary


def _as_inside(actual: torch.Tensor, expected: torch.Tensor, fault: Failure | None) -> torch.Tensor:
    """Undo what a backend does only to a model's outputs, unless that is the cell's fault."""
    if fault is not Failure.DTYPE:
        actual = actual.to(expected.dtype)
    if fault is not Failure.SHAPE and actual.numel() == expected.numel() == 1:
        actual = actual.reshape(expected.shape)
    return actual.to(expected.device)


def _decides(value: fx.Node, actual: torch.Tensor, position: int, failed: FailedCell) -> bool:
    """Whether the cell would fail if this one result were the backend's, and all else eager's."""

    def results(instead: dict[fx.Node, torch.Tensor]) -> Results:
        inputs = fresh(failed.reference.calls[position].inputs)
        return Results(tensors_of(failed.graph.run(inputs, instead=instead, in_place=True)), inputs)

    right = results({})
    try:
        wrong = results({value: actual.clone()})
    except (RuntimeError, IndexError):
        # It has another shape or type, or is an index out of range.
        return True
    return failed.rejects(position, wrong, right)
