"""Assertions on dynamic sizes, at the start of a lowered function. IREE checks the fixed ones."""

from collections.abc import Sequence
from typing import Any

from torch_mlir import ir

from torch_conformance.backends.input_checks import NO_LIMIT, size_checks
from torch_conformance.backends.mlir.boundary import entry_function
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.shipping import Names

#: Values of arith.cmpi's predicate.
_EQUAL, _AT_MOST = 0, 3


def add_checks(module: ir.Module, artifact: Artifact, names: Names, taken: Sequence[int]) -> None:
    """`taken` has the position of each of the function's arguments among the artifact's inputs."""
    block = entry_function(module).regions[0].blocks[0]
    arguments = dict(zip(taken, block.arguments, strict=True))

    def index(op: str, *operands: Any, **attributes: Any) -> Any:
        return ir.Operation.create(op, [ir.IndexType.get()], operands, attributes).result

    def constant(value: int) -> Any:
        return index("arith.constant", value=ir.IntegerAttr.get(ir.IndexType.get(), value))

    def size(position: int, axis: int) -> Any:
        return index("tensor.dim", arguments[position], constant(axis))

    def require(left: Any, relation: int, right: Any, message: str) -> None:
        predicate = {"predicate": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), relation)}
        flag = ir.IntegerType.get_signless(1)
        holds = ir.Operation.create("arith.cmpi", [flag], [left, right], predicate).result
        ir.Operation.create("cf.assert", [], [holds], {"msg": ir.StringAttr.get(message)})

    with module.context, ir.Location.unknown(), ir.InsertionPoint(block.operations[0]):
        module.context.load_all_available_dialects()
        for one in size_checks(artifact, names):
            if not one.is_dynamic or one.position not in arguments:
                continue
            actual = size(one.position, one.axis)
            if one.same_as and one.same_as[0] in arguments:
                require(actual, _EQUAL, size(*one.same_as), one.message)
                continue
            require(constant(one.smallest), _AT_MOST, actual, one.message)
            if one.largest != NO_LIMIT:
                require(actual, _AT_MOST, constant(one.largest), one.message)
