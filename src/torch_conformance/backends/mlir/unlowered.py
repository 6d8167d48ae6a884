"""Every op that torch-mlir does not lower, read from the IR.

A pass stops at its first problem. So the ops that are found are cut out of the imported module,
with new arguments in place of their results, and the passes run again until they succeed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch_mlir import ir

from torch_conformance.backends.mlir.lowering import PipelineFailure, run_passes
from torch_conformance.backends.mlir.origins import origin_of
from torch_conformance.execution.messages import one_line

MAX_ROUNDS = 60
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


def unlowered(imported: ir.Module, pipelines: Sequence[str]) -> Iterator[Fault]:
    """`imported` is taken apart."""
    made_from: dict[int | str, list[ir.Operation]] = defaultdict(list)
    for op in operations(imported.operation):
        if _may_be_blamed(op) and (origin := origin_of(op.location)) is not None:
            made_from[origin].append(op)
    names = {origin: name_of(ops[-1]) for origin, ops in made_from.items()}
    outlines = {origin: _outline(ops) for origin, ops in made_from.items()}
    if _drop_none_outputs(imported):
        yield Fault(None, "None output", "no type", "failed to legalize operation 'func.func'")
    for _ in range(MAX_ROUNDS):
        found = {at: fault for at, fault in _lower(imported, pipelines).items() if at in made_from}
        if not found:
            return
        # What fails in one layer fails in the next, which need not take a round of its own.
        alike = {outlines[origin]: fault for origin, fault in found.items()}
        for origin in [origin for origin in made_from if outlines[origin] in alike]:
            yield Fault(origin, names[origin], *alike[outlines[origin]])
            _cut_out(made_from.pop(origin), _main(imported))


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
                origin_of(op.location): ("no lowering", f"nothing lowers {name_of(op)}")
                for op in left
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
        printed = maker.get_asm(large_elements_limit=16, use_local_scope=True, assume_verified=True)
        own = printed.partition(" = ")[2] if not maker.operands else maker.name
        return f"{own} {[outline(operand) for operand in maker.operands]}"

    return tuple(
        f"{op.name} {[str(op.attributes[at].attr) for at in range(len(op.attributes))]} "
        f"{[outline(value) for value in op.operands]} {[str(one.type) for one in op.results]}"
        for op in ops
    )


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
