"""Every op that torch-mlir does not lower, read from the IR.

A pass stops at its first problem. So the ops that are found are cut out of the imported module,
with new arguments in place of their results, and the passes run again until they succeed.
"""

import functools
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import psutil
from torch_mlir import ir

from torch_conformance.backends.mlir.lowering import Diagnostic, PipelineFailure, parse, run_passes
from torch_conformance.backends.mlir.origins import origin_of
from torch_conformance.backends.mlir.surgery import (
    HELPER_OPS,
    cut_out,
    drop_none_outputs,
    main_of,
    may_be_blamed,
    name_of,
    operations,
    users_of,
)
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Crash
from torch_conformance.core.messages import one_line

MAX_ROUNDS = 60
#: Once shapes are lost, a round mostly finds what the one before has broken.
ROUNDS_WITHOUT_SHAPES = 6
#: Far more than a full-size model needs, so that only a pass that runs away is ended.
ROUND_SECONDS = 180
ROUND_BYTES = 512 << 20
_LITERAL = "torch.vtensor.literal"
_UNTOUCHED = "nothing lowers"
_UNKNOWN_SHAPE = re.compile(r"[?*]|vtensor<\[\],|vtensor(?!<)")
_FLOAT_TENSOR = re.compile(r"!torch\.vtensor<\[\d.*\],b?f\d+>")


Origin: TypeAlias = int | str


@dataclass(frozen=True)
class Fault:
    """An op of the IR that blocks the cell."""

    #: See `origins.origin_of`. None for an output that is None.
    origin: Origin | None
    #: The op's name as it was imported.
    name: str
    kind: str
    detail: str
    #: False where cutting out an earlier fault may have caused it.
    confirmed: bool = True


def memory_for_passes() -> int:
    return int(2 * psutil.Process().memory_info().rss + ROUND_BYTES)


def unlowered(
    module: ir.Module, pipelines: Sequence[str], job: Job, *, resume: bool
) -> Iterator[Fault]:
    """`module` is taken apart. With `resume`, a pipeline that has succeeded is not run again.

    That is for ONNX, whose first pipeline is slow because it infers the shapes.
    """
    made_from = _by_origin(module)
    names = {origin: name_of(ops[-1]) for origin, ops in made_from.items()}
    if drop_none_outputs(module):
        yield Fault(None, "None output", "no type", "failed to legalize operation 'func.func'")
    # What follows or feeds an op that was cut out before its shape was inferred.
    unshaped: set[Origin | None] = set()
    unshaped_rounds, inferred = 0, not resume
    for _ in range(MAX_ROUNDS):
        # What is left may hold an op on which a pass crashes or never ends.
        try:
            run = functools.partial(_lower, module, pipelines, keep=not inferred)
            faults, halfway = job.in_fork(run, ROUND_SECONDS, memory_for_passes())
        except Crash as death:
            job.note(f"There may be more: without these ops, torch-mlir's passes end so: {death}.")
            return
        if faults is None:
            return
        if halfway:
            module, pipelines, inferred = parse(halfway), pipelines[1:], True
            made_from = {at: ops for at, ops in _by_origin(module).items() if at in names}
        found = {at: fault for at, fault in faults.items() if at in made_from}
        if not found:
            job.note("There may be more: torch-mlir still fails, and names no op of the model.")
            return
        # What fails in one layer fails in the next, which need not take a round of its own.
        suspects = {names[origin] for origin in found}
        outlines = {at: _outline(ops) for at, ops in made_from.items() if names[at] in suspects}
        alike = {outlines[origin]: fault for origin, fault in found.items()}
        blamed = [origin for origin, outline in outlines.items() if outline in alike]
        for origin in blamed:
            kind, detail = alike[outlines[origin]]
            sure = origin not in unshaped or detail.startswith(_UNTOUCHED)
            yield Fault(origin, names[origin], kind, detail, sure)
        if (
            unshaped_rounds := unshaped_rounds + unshaped.issuperset(found)
        ) == ROUNDS_WITHOUT_SHAPES:
            break
        for origin in blamed:
            ops = made_from.pop(origin, [])
            # An ONNX file may leave shapes to inference, which an argument does not take part in.
            if not inferred and any(_lacks_shape(one) for op in ops for one in op.results):
                unshaped |= _reached(ops, _readers) | _reached(ops, _shapeless_producers)
            # A loop or a branch takes its body with it, and an erased op must not be touched.
            for inner in [inner for op in ops for inner in operations(op)[1:]]:
                if (at := origin_of(inner.location)) is not None:
                    made_from.pop(at, None)
            cut_out(ops, main_of(module))
    job.note("There may be more: the search ended at its limit of runs of the passes.")


def _by_origin(module: ir.Module) -> dict[Origin, list[ir.Operation]]:
    made_from = defaultdict(list)
    for op in operations(module.operation):
        if may_be_blamed(op) and (origin := origin_of(op.location)) is not None:
            made_from[origin].append(op)
    return made_from


def _lacks_shape(value: ir.Value) -> bool:
    return _UNKNOWN_SHAPE.search(str(value.type)) is not None


def _readers(op: ir.Operation) -> list[ir.Operation]:
    # What a body yields is the result of the op around it.
    return users_of(op) if op.results else [op.parent]


def _shapeless_producers(op: ir.Operation) -> list[ir.Operation]:
    results = (value for value in op.operands if isinstance(value, ir.OpResult))
    return [value.owner.operation for value in results if _lacks_shape(value)]


def _reached(
    ops: Sequence[ir.Operation], step: Callable[[ir.Operation], list[ir.Operation]]
) -> set[Origin | None]:
    found, pending = set(), list(ops)
    while pending:
        if (op := pending.pop()) not in found and not op.name.startswith("func."):
            found.add(op)
            pending += step(op)
    return {origin_of(op.location) for op in found}


def _lower(
    original: ir.Module, pipelines: Sequence[str], *, keep: bool
) -> tuple[dict[Origin | None, tuple[str, str]] | None, bytes]:
    """By origin, the kind and detail of each fault that one run of the passes shows, if it fails.

    With `keep`, also the bytecode of what the first pipeline made, if that one succeeded.
    """
    module, halfway = original.operation.clone(), io.BytesIO()
    try:
        for pipeline in pipelines:
            run_passes(module, pipeline)
            if keep and not halfway.tell():
                module.operation.write_bytecode(halfway)
    except PipelineFailure as failure:
        return _faults(module, failure.errors), halfway.getvalue()
    return None, b""


def _faults(
    module: ir.Operation, errors: Sequence[Diagnostic]
) -> dict[Origin | None, tuple[str, str]]:
    ops = operations(module.operation)
    # The signature is converted after every pass that lowers ops, so what is left stays.
    if "!torch" not in str(main_of(module).attributes["function_type"]):
        return {
            origin_of(op.location): ("no lowering", f"{_UNTOUCHED} {name_of(op)}")
            for op in reversed(ops)
            if may_be_blamed(op) and op.name.startswith("torch.")
        }
    found = {}
    for error in reversed(errors):
        if not any(f"'{name}" in error.summary() for name in HELPER_OPS):
            kind = "no lowering" if "failed to legalize" in error.text else "lowering fails"
            found[origin_of(error.location)] = (kind, one_line(error.summary()))
        elif f"'{_LITERAL}' that was explicitly marked illegal" in error.text:
            # The backend has no constants of that type, so the ops that need one are blamed.
            refused = error.text.rpartition("-> ")[2]
            for op in ops:
                if op.name == _LITERAL and str(op.results[0].type) == refused:
                    fault = ("no lowering", f"it reads a {refused}: {error.summary()}")
                    found |= {origin_of(user.location): fault for user in users_of(op)}
    return found


def _outline(ops: Sequence[ir.Operation]) -> tuple[str, ...]:
    """All that a lowering can see of these ops."""

    def outline(value: ir.Value) -> str:
        producer = value.owner.operation if isinstance(value, ir.OpResult) else None
        if producer is None or may_be_blamed(producer):
            return str(value.type)
        # A weight's values decide nothing, and are long to print.
        is_weight = _FLOAT_TENSOR.match(str(value.type))
        return f"{value.type}" if is_weight else describe(producer)

    def describe(op: ir.Operation) -> str:
        attributes = [str(op.attributes[at].attr) for at in range(len(op.attributes))]
        results = [str(result.type) for result in op.results]
        return f"{op.name} {attributes} {[outline(value) for value in op.operands]} {results}"

    return tuple(map(describe, ops))
