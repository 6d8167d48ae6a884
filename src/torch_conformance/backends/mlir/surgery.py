"""Walking a module of the torch dialect, and cutting ops out of it."""

from collections.abc import Sequence

from torch_mlir import ir

#: These only survive because an op that uses them has.
HELPER_OPS = ("torch.constant.", "torch.prim.ListConstruct", "torch.vtensor.literal", "torch_c.")
_TERMINATORS = ("torch.operator_terminator", "torch.prim.If.yield", "torch.prim.Loop.condition")
_STRUCTURE = ("builtin.", "func.", *_TERMINATORS)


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


def users_of(op: ir.Operation) -> list[ir.Operation]:
    return [use.owner.operation for result in op.results for use in result.uses]


def may_be_blamed(op: ir.Operation) -> bool:
    return not op.name.startswith(HELPER_OPS + _STRUCTURE) and name_of(op) != "onnx.Constant"


def main_of(module: ir.Module | ir.Operation) -> ir.Operation:
    functions = module.operation.regions[0].blocks[0].operations
    return next(op.operation for op in functions if "sym_visibility" not in op.attributes)


def _is_tensor(value: ir.Value) -> bool:
    return str(value.type).startswith("!torch.vtensor")


def cut_out(ops: Sequence[ir.Operation], function: ir.Operation) -> None:
    """What they read is returned instead, so that no fault further up is pruned as dead code."""
    block = function.regions[0].blocks[0]
    returned = list(_terminator(function).operands)
    own = [result for op in ops for result in op.results]
    whole = [inner for op in ops if op.parent == function for inner in operations(op)]
    pending = [operand for op in whole for operand in op.operands]
    while pending:
        value = pending.pop()
        producer = value.owner.operation if isinstance(value, ir.OpResult) else None
        if producer is not None and producer.parent == function and value not in own:
            if not may_be_blamed(producer):
                pending += producer.operands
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


def drop_none_outputs(module: ir.Module) -> bool:
    returned = list(_terminator(main_of(module)).operands)
    kept = [value for value in returned if str(value.type) != "!torch.none"]
    _set_results(main_of(module), kept)
    return len(kept) < len(returned)
