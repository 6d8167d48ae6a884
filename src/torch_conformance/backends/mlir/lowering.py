"""torch-mlir's pass pipelines, run so that a failure says what happened and can be repeated."""

from __future__ import annotations

import contextlib
import logging
import re
import resource
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from torch_conformance.backends.mlir.tools import without_op_dump
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import StageFailure

if TYPE_CHECKING:
    from torch_mlir import ir

logger = logging.getLogger(__name__)

#: The importer's output, and the torch dialect in the form that every backend starts from.
IMPORTED_FILE = "imported.mlirbc"
TORCH_FILE = "torch.mlirbc"

#: By artifact kind. With `TO_BACKEND`, these are what `torch_mlir.fx.export_and_import` runs.
TO_TORCH = {
    "export": "builtin.module(func.func(torch-match-quantized-custom-ops),"
    "torchdynamo-export-to-torch-backend-pipeline)",
    "onnx": "builtin.module(torch-onnx-to-torch-backend-pipeline)",
}
TO_BACKEND = {
    "tosa": "builtin.module(torch-backend-to-tosa-backend-pipeline)",
    "linalg": "builtin.module(torch-backend-to-linalg-on-tensors-backend-pipeline)",
    "stablehlo": "builtin.module(torch-backend-to-stablehlo-backend-pipeline)",
}

#: What a pipeline may allocate, beyond twice what the process holds with the model in it.
MEMORY_FOR_PASSES = 2 << 30

_OPERATOR_NAME = re.compile(r'"torch\.operator"\(.*?name = "([^"]+)"')


@dataclass(frozen=True)
class Diagnostic:
    #: As MLIR words it, which may include the whole op.
    text: str
    #: As MLIR prints it: a Python call stack, or the name of an ONNX node.
    location: str
    notes: tuple[str, ...] = ()

    def summary(self) -> str:
        """`text` without the printed op, but with the name that a `torch.operator` stands for."""
        summary = without_op_dump(self.text)
        named = _OPERATOR_NAME.search(" ".join((self.text, *self.notes)))
        return f"{summary}: {named[1]}" if named and "torch.operator" in summary else summary


class PipelineFailure(StageFailure):
    def __init__(self, pipeline: str, errors: Sequence[Diagnostic]) -> None:
        super().__init__(errors[0].summary() if errors else f"{pipeline} failed and said nothing")
        self.pipeline = pipeline
        self.errors = tuple(errors)


@contextlib.contextmanager
def _bounded_memory() -> Iterator[None]:
    """A pass that never stops allocating is the tool's fault, and must not look like the host's."""
    before, held = resource.getrlimit(resource.RLIMIT_DATA), psutil.Process().memory_info()
    limit = held.vms + 2 * held.rss + MEMORY_FOR_PASSES
    if before[0] != resource.RLIM_INFINITY and before[0] <= limit:
        yield
        return
    resource.setrlimit(resource.RLIMIT_DATA, (limit, before[1]))
    try:
        yield
        return
    except MemoryError:
        pass
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
    raise StageFailure("a pass of torch-mlir allocates without end")


def run_passes(module: ir.Module, pipeline: str) -> None:
    """Change `module` in place. After a `PipelineFailure` it is left half converted."""
    from torch_mlir import ir
    from torch_mlir.passmanager import PassManager

    errors: list[Diagnostic] = []

    def collect(emitted: ir.Diagnostic) -> bool:
        notes = tuple(note.message for note in emitted.notes)
        severity = emitted.severity.name.lower()
        # Logged at once, because a pass may abort the process after it has said why.
        said = f"{emitted.location}: {severity}: {emitted.message}"
        logger.info("%s", "\n  note: ".join((said, *notes)))
        if emitted.severity == ir.DiagnosticSeverity.ERROR:
            errors.append(Diagnostic(emitted.message, str(emitted.location), notes))
        return True

    passes = PassManager.parse(pipeline, module.context)
    # Otherwise the bindings hold errors back, and abort on one from a pass that then succeeds.
    module.context.emit_error_diagnostics = True
    with module.context.attach_diagnostic_handler(collect), _bounded_memory():
        try:
            passes.run(module.operation)
        except ir.MLIRError:
            raise PipelineFailure(pipeline, errors) from None


def save(module: ir.Module, path: Path) -> Path:
    """As bytecode: text doubles the weights, and the tools disagree on TOSA's custom syntax."""
    with path.open("wb") as file:
        module.operation.write_bytecode(file)
    return path


def load(path: Path) -> ir.Module:
    from torch_mlir import ir

    return ir.Module.parseFile(str(path), _context())


def parse(bytecode: bytes) -> ir.Module:
    from torch_mlir import ir

    return ir.Module.parse(bytecode, _context())


def _context() -> ir.Context:
    from torch_mlir import ir
    from torch_mlir._mlir_libs import _stablehlo
    from torch_mlir.dialects import torch as torch_dialect

    context = ir.Context()
    torch_dialect.register_dialect(context)
    _stablehlo.register_dialect(context)
    return context


def _run_repeatably(module: ir.Module, pipeline: str, input_file: str, job: Job) -> None:
    # Written beforehand: passes work in place, and may take the process down.
    save(module, job.folder / input_file)
    job.record_command(["torch-mlir-opt", f"--pass-pipeline={pipeline}", input_file])
    run_passes(module, pipeline)


def lower_to_torch(module: ir.Module, kind: str, job: Job) -> None:
    """From what was imported from an artifact of this `kind` to torch-mlir's backend contract."""
    _run_repeatably(module, TO_TORCH[kind], IMPORTED_FILE, job)


def lower_to_backend(module: ir.Module, dialect: str, job: Job) -> None:
    _run_repeatably(module, TO_BACKEND[dialect], TORCH_FILE, job)
