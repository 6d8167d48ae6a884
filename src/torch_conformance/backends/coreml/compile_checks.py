"""What Core ML's compiler rejects, checked without it. docs/coreml.md gives each rule's source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from coremltools.converters.mil.mil import types
from coremltools.converters.mil.mil.types.symbolic import is_symbolic

from torch_conformance.backends.coreml.conversion import main_function

MAX_RANK = 5


@dataclass(frozen=True)
class Rejection:
    #: The rule in a few words.
    kind: str
    reason: str
    #: The MIL op at fault, where there is one.
    op: Any = None


def operations(block: Any) -> Iterator[Any]:
    for op in block.operations:
        yield op
        for nested in op.blocks:
            yield from operations(nested)


def rejections(model: Any) -> Iterator[Rejection]:
    function, spec = main_function(model), model._spec
    yield from program_rejections(function)
    if spec.WhichOneof("Type") == "neuralNetwork":
        yield from _network_rejections(spec, function)
    else:
        yield from _operand_rejections(function)


def program_rejections(function: Any) -> Iterator[Rejection]:
    """The rules that hold for both formats."""
    for var in function.inputs.values():
        if _rank(var) > MAX_RANK:
            reason = f"input {var.name} has rank {var.rank}, and the limit is {MAX_RANK}"
            yield Rejection("rank above 5", reason, next(iter(var.child_ops), None))
    for op in operations(function):
        if op.op_type == "cond":
            yield from branch_rejections(op)
        rank = max(map(_rank, op.outputs), default=0)
        # Only where the rank first grows: the ops after it merely pass it on. A constant may be
        # of any rank on its way into a decompressing op, and coremltools checks those itself.
        operands = op.get_flattened_inputs()
        inherited = any(_rank(var) > MAX_RANK and var.val is None for var in operands)
        if rank > MAX_RANK and not inherited and not op.op_type.startswith("const"):
            reason = f"{op.op_type} makes a tensor of rank {rank}, and the limit is {MAX_RANK}"
            yield Rejection("rank above 5", reason, op)


def _rank(var: Any) -> int:
    return int(var.rank) if types.is_tensor(var.sym_type) else 0


def _type_name(var: Any) -> str:
    """The type as it is serialized, where one unknown size is like any other."""
    if types.is_list(var.sym_type):
        return "list"
    sizes = ",".join("?" if is_symbolic(size) else str(size) for size in var.shape)
    return f"{types.builtin_to_string(var.dtype)}[{sizes}]"


def branch_rejections(cond: Any) -> Iterator[Rejection]:
    # coremltools lets an unknown size stand for a known one here. The compiler does not.
    taken, other = (", ".join(map(_type_name, block.outputs)) for block in cond.blocks)
    if taken != other:
        reason = f"cond must return the same types from both branches, not {taken} and {other}"
        yield Rejection("branches differ in type", reason, cond)


def _operand_rejections(function: Any) -> Iterator[Rejection]:
    """An op checks its operands when it is built, but later passes change types unchecked."""
    for op in operations(function):
        try:
            op.input_spec.validate_inputs(op.name, op.op_type, op.inputs)
        except ValueError as error:
            yield Rejection("wrong operand type", str(error.args[0]), op)


def layers(network: Any) -> Iterable[Any]:
    for layer in network.layers:
        yield layer
        kind = layer.WhichOneof("layer")
        if kind == "branch":
            yield from layers(layer.branch.ifBranch)
            yield from layers(layer.branch.elseBranch)
        elif kind == "loop":
            yield from layers(layer.loop.conditionNetwork)
            yield from layers(layer.loop.bodyNetwork)


def _network_rejections(spec: Any, function: Any) -> Iterator[Rejection]:
    ops = {op.name: op for op in operations(function)}
    blobs = {feature.name for feature in spec.description.input}
    for layer in layers(spec.neuralNetwork):
        for name in layer.input:
            if name not in blobs:
                reason = f"layer {layer.name} reads {name}, which no earlier layer writes"
                yield Rejection("undefined blob", reason, ops.get(layer.name))
        blobs.update(layer.output)
    for feature in spec.description.output:
        if feature.name not in blobs:
            reason = f"no layer writes the output {feature.name}"
            yield Rejection("undefined blob", reason, ops.get(feature.name))
