"""Every op of a lowered module that TOSA does not allow, with the op that it was made from."""

import re
import tempfile
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from torch_mlir import ir

from torch_conformance.backends.mlir import lowering
from torch_conformance.backends.mlir.origins import origin_of
from torch_conformance.backends.mlir.surgery import operations, users_of
from torch_conformance.backends.mlir.unlowered import Fault
from torch_conformance.contracts.job import Job, ToolFailure
from torch_conformance.core.messages import one_line

KIND = "invalid TOSA"
_ERROR = re.compile(r"^op:(\d+):0: error: (.*)", re.MULTILINE)
_CONSTANTS = ("tosa.const", "tosa.const_shape", "arith.constant")


def invalid_ops(file: Path, validation_flags: Sequence[str]) -> Iterator[Fault]:
    module = lowering.load(file)
    ops = operations(module.operation)
    origins = [origin_of(op.location) for op in ops]
    # From here on an op's line is its position, which is how the validator will name it.
    for position, op in enumerate(ops):
        op.location = ir.Location.file("op", position, 0, module.context)
    # The validator lets other dialects through, and the serializer then refuses them.
    faults = {
        position: f"unsupported tosa operator {op.name}"
        for position, op in enumerate(ops)
        if not op.name.startswith(("tosa.", "func.", "builtin."))
    }
    faults |= _validate(module, validation_flags)

    found: dict[int | str, Fault] = {}
    signature = None
    # A constant is shared by the ops that it was made for, and their own faults say more.
    for position in sorted(faults, key=lambda at: (ops[at].name in _CONSTANTS, at)):
        op = ops[position]
        users = users_of(op)
        # A cast has the location of its operand, though it was made for the op after it.
        if op.name == "tosa.cast" and all(_is_faulty(user, faults) for user in users):
            continue
        for blamed in users if op.name in _CONSTANTS else [op]:
            if blamed.name.startswith("func."):
                signature = signature or faults[position]
            elif (origin := origins[blamed.location.start_line]) is not None:
                found.setdefault(origin, Fault(origin, blamed.name, KIND, faults[position]))
    yield from found.values()
    if signature and not found:
        yield Fault(None, "input or output type", KIND, signature)


def _is_faulty(op: ir.Operation, faults: Container[int]) -> bool:
    return op.name.startswith("tosa.") and op.location.start_line in faults


def _validate(module: ir.Module, flags: Sequence[str]) -> dict[int, str]:
    """The first error at each line."""
    quiet = ["--mlir-print-op-on-diagnostic=false", "--emit-bytecode", "-o", "valid.mlirbc"]
    with tempfile.TemporaryDirectory() as folder:
        numbered = lowering.save(module, Path(folder, "numbered.mlirbc"))
        try:
            Job(Path(folder)).run_tool(["tosa-opt", numbered.name, *flags, *quiet])
        except ToolFailure as failure:
            if failure.kind.is_interruption:
                raise
            return {
                int(line): one_line(text) for line, text in _ERROR.findall(failure.output)[::-1]
            }
    return {}
