"""Every op that torch-mlir does not lower, read from the IR.

A pass stops at its first problem. So the ops that are found are cut out of the imported module,
with new arguments in place of their results, and the passes run again until they succeed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psutil
from torch_mlir import ir

from torch_conformance.backends.mlir.lowering import PipelineFailure, run_passes
from torch_conformance.backends.mlir.origins import origin_of
from torch_conformance.execution.job import Job
from torch_conformance.execution.messages import one_line
from torch_conformance.isolation.worker import Watch, WorkerDied, in_fork

MAX_ROUNDS = 60
#: Once shapes are lost, a round mostly finds what the one before has broken.
ROUNDS_WITHOUT_SHAPES = 6
#: Far more than a full-size model needs, so that only a pass that runs away is ended.
ROUND_SECONDS = 180
ROUND_BYTES = 512 << 20
_UNTOUCHED = "nothing lowers"
_UNKNOWN_SHAPE = re.compile(r"[?*]|vtensor<\[\],|vtensor(?!<)")
_FLOAT_TENSOR = re.compile(r"!torch\.vtensor<\[\d.*\],b?f\d+>")
#: These only survive because an op that uses them has.
_INNOCENT = ("torch.constant.", "torch.prim.ListConstruct", "torch.vtensor.literal", "torch_c.")
_STRUCTURE = ("builtin.", "func.", "torch.operator_terminator", "torch.prim.If.yield")


@dataclass(frozen=True)
class Fault:
    #: See `origins.origin_of`. None for an output that is None.
    origin: int | str | None
    #: The op's name as it was imported.
    name: str
    kind: str
    detail: str
    #: False where cutting out an earlier fault may have caused it.
    confirmed: bool = True


def operations(root: ir.Operation) -> list[ir.Operation]:
    found: list[ir.Operation] = []

    def collect(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    root.walk(collect, ir.WalkOrder.PRE_ORDER)
    return found


def name_of(op: ir.Operation) -> str:
    name: str = op.attributes["name"].value if op.name == "torch.operator" else op.name
    return name.removeprefix("torch.")


def _may_be_blamed(op: ir.Operation) -> bool:
    return not op.name.startswith(_INNOCENT + _STRUCTURE) and name_of(op) != "onnx.Constant"


def _main(module: ir.Module | ir.Operation) -> ir.Operation:
    functions = module.operation.regions[0].blocks[0].operations
    return next(op.operation for op in functions if "sym_visibility" not in op.attributes)


def unlowered(imported: ir.Module, pipelines: Sequence[str], job: Job) -> Iterator[Fault]:
    """`imported` is taken apart."""
    made_from: dict[int | str, list[ir.Operation]] = defaultdict(list)
    for op in operations(imported.operation):
        if _may_be_blamed(op) and (origin := origin_of(op.location)) is not None:
            made_from[origin].append(op)
    names = {origin: name_of(ops[-1]) for origin, ops in made_from.items()}
    if _drop_none_outputs(imported):
        yield Fault(None, "None output", "no type", "failed to legalize operation 'func.func'")
    shapes_lost, blind_rounds = False, 0
    for _ in range(MAX_ROUNDS):
        if (blind_rounds := blind_rounds + shapes_lost) > ROUNDS_WITHOUT_SHAPES:
            break
        # What is left may hold an op on which a pass crashes or never ends.
        watch = Watch(ROUND_SECONDS, 2 * psutil.Process().memory_info().rss + ROUND_BYTES)
        try:
            faults = in_fork(lambda: _lower(imported, pipelines), watch)
        except WorkerDied as death:
            job.note(f"There may be more: without these ops, torch-mlir's passes end so: {death}.")
            return
        found = {at: fault for at, fault in faults.items() if at in made_from}
        if not found:
            return
        # What fails in one layer fails in the next, which need not take a round of its own.
        suspects = {names[origin] for origin in found}
        outlines = {at: _outline(ops) for at, ops in made_from.items() if names[at] in suspects}
        alike = {outlines[origin]: fault for origin, fault in found.items()}
        blamed = [origin for origin, outline in outlines.items() if outline in alike]
        for origin in blamed:
            kind, detail = alike[outlines[origin]]
            sure = not shapes_lost or detail.startswith(_UNTOUCHED)
            yield Fault(origin, names[origin], kind, detail, sure)
        for origin in blamed:
            ops = made_from.pop(origin)
            # An ONNX file may leave shapes to inference, which an argument does not take part in.
            types = " ".join(str(result.type) for op in ops for result in op.results)
            shapes_lost |= isinstance(origin, str) and _UNKNOWN_SHAPE.search(types) is not None
            _cut_out(ops, _main(imported))
    job.note("There may be more: the search ended at its limit of runs of the passes.")


def _lower(
    imported: ir.Module, pipelines: Sequence[str]
) -> dict[int | str | None, tuple[str, str]]:
    """By origin, the kind and detail of each fault that one run of the passes shows."""
    module = imported.operation.clone()
    try:
        for pipeline in pipelines:
            run_passes(module, pipeline)
    except PipelineFailure as failure:
        left = [op for op in operations(module.operation) if _may_be_blamed(op)]
        # The signature is converted after every pass that lowers ops, so what is left stays.
        if "!torch" not in str(_main(module).attributes["function_type"]):
            return {
                origin_of(op.location): ("no lowering", f"{_UNTOUCHED} {name_of(op)}")
                for op in reversed(left)
                if op.name.startswith("torch.")
            }
        return {
            origin_of(error.location): (
                "no lowering" if "failed to legalize" in error.text else "lowering fails",
                one_line(error.summary()),
            )
            for error in failure.errors[::-1]
            if not any(f"'{name}" in error.summary() for name in _INNOCENT)
        }
    return {}


def _outline(ops: Sequence[ir.Operation]) -> tuple[str, ...]:
    """All that a lowering can see of these ops."""

    def outline(value: ir.Value) -> str:
        maker = value.owner.operation if isinstance(value, ir.OpResult) else None
        if maker is None or _may_be_blamed(maker):
            return str(value.type)
        # A weight's values decide nothing, and are long to print.
        is_weight = _FLOAT_TENSOR.match(str(value.type))
        return f"{value.type}" if is_weight else describe(maker)

    def describe(op: ir.Operation) -> str:
        attributes = [str(op.attributes[at].attr) for at in range(len(op.attributes))]
        results = [str(result.type) for result in op.results]
        return f"{op.name} {attributes} {[outline(value) for value in op.operands]} {results}"

    return tuple(map(describe, ops))


def _is_tensor(value: ir.Value) -> bool:
    return str(value.type).startswith("!torch.vtensor")


def _cut_out(ops: Sequence[ir.Operation], function: ir.Operation) -> None:
    """What they read is returned instead, so that no fault further up is pruned as dead code."""
    block = function.regions[0].blocks[0]
    returned = list(_terminator(function).operands)
    own = [result for op in ops for result in op.results]
    pending = [operand for op in ops if op.parent == function for operand in op.operands]
    while pending:
        value = pending.pop()
        maker = value.owner.operation if isinstance(value, ir.OpResult) else None
        if maker is not None and value not in own:
            if not _may_be_blamed(maker):
                pending += maker.operands
            elif _is_tensor(value) and value not in returned:
                returned.append(value)
    _set_results(function, returned)
    for op in reversed(ops):
        for result in op.results:
            if any(True for _ in result.uses):
                result.replace_all_uses_with(block.add_argument(result.type, op.location))
        op.erase()
    _set_results(function, list(_terminator(function).operands))


def _terminator(function: ir.Operation) -> ir.Operation:
    ops = function.regions[0].blocks[0].operations
    return ops[len(ops) - 1].operation


def _set_results(function: ir.Operation, values: Sequence[ir.Value]) -> None:
    old = _terminator(function)
    with function.context, old.location, ir.InsertionPoint(old):
        ir.Operation.create("func.return", operands=values)
        arguments = [argument.type for argument in function.regions[0].blocks[0].arguments]
        signature = ir.FunctionType.get(arguments, [value.type for value in values])
        function.attributes["function_type"] = ir.TypeAttr.get(signature)
    old.erase()
    for name in ("arg_attrs", "res_attrs"):
        if name in function.attributes:
            del function.attributes[name]


def _drop_none_outputs(module: ir.Module) -> bool:
    returned = list(_terminator(_main(module)).operands)
    kept = [value for value in returned if str(value.type) != "!torch.none"]
    _set_results(_main(module), kept)
    return len(kept) < len(returned)
