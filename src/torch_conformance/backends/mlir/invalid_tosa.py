"""Every op of a lowered module that TOSA does not allow, with the op that it was made from."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from torch_mlir import ir

from torch_conformance.backends.mlir import lowering
from torch_conformance.backends.mlir.origins import origin_of
from torch_conformance.backends.mlir.unlowered import Fault, operations
from torch_conformance.execution.job import Job, ToolFailure
from torch_conformance.execution.messages import one_line

KIND = "invalid TOSA"
_ERROR = re.compile(r"^op:(\d+):0: error: (.*)", re.MULTILINE)
_CONSTANTS = ("tosa.const", "tosa.const_shape", "arith.constant")


def invalid_ops(file: Path, validation_flags: Sequence[str]) -> Iterator[Fault]:
    module = lowering.load(file)
    ops = operations(module.operation)
    origins = {op: origin_of(op.location) for op in ops}
    # The validator lets other dialects through, and the serializer then refuses them.
    faults = {
        op: f"unsupported tosa operator {op.name}"
        for op in ops
        if not op.name.startswith(("tosa.", "func.", "builtin."))
    }
    for position, op in enumerate(ops):
        op.location = ir.Location.file("op", position, 0, module.context)
    with tempfile.TemporaryDirectory() as folder:
        numbered = lowering.save(module, Path(folder, "numbered.mlirbc"))
        quiet = ["--mlir-print-op-on-diagnostic=false", "--emit-bytecode", "-o", "valid.mlirbc"]
        try:
            Job(Path(folder)).run_tool(["tosa-opt", numbered.name, *validation_flags, *quiet])
        except ToolFailure as failure:
            for position, text in reversed(_ERROR.findall(failure.output)):
                faults[ops[int(position)]] = one_line(text)

    # A constant is shared between ops, and was made for them. Their own faults say more.
    found: dict[int | str | None, Fault] = {}
    for op in sorted((op for op in ops if op in faults), key=lambda op: op.name in _CONSTANTS):
        users = [use.owner.operation for result in op.results for use in result.uses]
        for blamed in users[::-1] if op.name in _CONSTANTS else [op]:
            if (origin := origins[blamed]) is not None and not blamed.name.startswith("func."):
                found.setdefault(origin, Fault(origin, blamed.name, KIND, faults[op]))
    yield from found.values()
    signature = next((text for op, text in faults.items() if op.name == "func.func"), None)
    if signature and not found:
        yield Fault(None, "input or output type", KIND, signature)
