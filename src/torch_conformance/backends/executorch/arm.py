"""ExecuTorch's Arm backend: TOSA for the reference model, and Vela's code for an Ethos-U."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from torch_conformance.backends.executorch.backend import ExecuTorch, ExecuTorchOptions
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.contracts.shipping import LoadedModel, Names, Saved
from torch_conformance.core.errors import CannotExecute
from torch_conformance.core.host import Package
from torch_conformance.core.vocabulary import Stage

if TYPE_CHECKING:
    from torch_conformance.backends.executorch.lowering import Compiled
    from torch_conformance.contracts.exporter import Artifact

#: Beside a shipped Ethos-U file: the TOSA that each command stream was compiled from.
TOSA_INDEX = "tosa.json"
_Name = Annotated[str, Field(pattern=r"^\w+$")]


def _packages(extra: str, *more: str) -> tuple[Package, ...]:
    return tuple(Package(name, extra) for name in ("executorch", "torchao", "tosa-tools", *more))


class _Arm(ExecuTorch):
    preload = (*ExecuTorch.preload, "executorch.backends.arm.tosa.partitioner")
    runtime_module = f"{__package__}.tosa_runtime"
    # That module holds each value by itself, and not at its place in the planned memory.
    alias_views = False

    def takes_dynamic_shapes(self) -> bool:
        return False

    def has_latency(self) -> bool:
        return False

    def save(self, compiled: Compiled, folder: Path, names: Names, job: Job) -> Saved:
        for file in compiled.tosa.values():
            shutil.copy(file, folder)
        return super().save(compiled, folder, names, job)


def _configured(quantizer: Any, kept: Collection[Any]) -> Any:
    from executorch.backends.arm.quantizer import get_symmetric_quantization_config

    quantizer.set_global(get_symmetric_quantization_config(is_per_channel=True))
    # It would otherwise still round the inputs and outputs of the model next to those ops.
    near = [one for node in kept for one in (*node.all_input_nodes, *node.users)]
    for node in (*kept, *(one for one in near if one.op in ("placeholder", "output"))):
        quantizer.set_node_name(node.name, None)
    return quantizer


def _write_tosa(parts: list[Any], folder: Path) -> list[Path]:
    files = [folder / f"model_{n}.tosa" for n in range(len(parts))]
    if len(files) == 1:
        files = [folder / "model.tosa"]
    for part, file in zip(parts, files, strict=True):
        file.write_bytes(part.processed_bytes)
    return files


class ExecuTorchTosa(_Arm):
    summary = "ExecuTorch's Arm backend to TOSA, executed by Arm's reference model"
    requires = _packages("executorch-tosa")
    options_type = ExecuTorchOptions
    marker = b"TOSABackend"

    def quantizer(self, plan: Narrowing, kept: Collection[Any]) -> Any:
        from executorch.backends.arm import quantizer
        from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec

        return _configured(quantizer.TOSAQuantizer(TosaCompileSpec("TOSA-1.0+INT")), kept)

    def convert(self, artifact: Artifact, job: Job) -> Any:
        from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
        from executorch.backends.arm.tosa.partitioner import TOSAPartitioner

        from torch_conformance.backends.executorch.lowering import lower
        from torch_conformance.quantization.formats.program import has_conversions

        target = "TOSA-1.0+INT" if has_conversions(artifact.value) else "TOSA-1.0+FP"
        return lower(artifact.value, TOSAPartitioner(TosaCompileSpec(target)), target, job)

    def compile(self, converted: Any, job: Job) -> Compiled:
        from torch_conformance.backends.executorch.lowering import delegates

        parts = delegates(converted)
        files = _write_tosa(parts, job.folder)
        tosa = {part.processed_bytes: file for part, file in zip(parts, files, strict=True)}
        return replace(super().compile(converted, job), tosa=tosa)

    def open_compiled(self, compiled: Compiled, job: Job) -> Any:
        from torch_conformance.backends.executorch.tosa_runtime import TosaPteModel

        return TosaPteModel(compiled.file, {})

    def reproducer(self, kind: str) -> str:
        return self.reproducer_by("with_tosa")


class EthosUOptions(ExecuTorchOptions):
    target: Literal[
        "ethos-u55-32",
        "ethos-u55-64",
        "ethos-u55-128",
        "ethos-u55-256",
        "ethos-u85-128",
        "ethos-u85-256",
        "ethos-u85-512",
        "ethos-u85-1024",
        "ethos-u85-2048",
    ] = "ethos-u85-256"
    #: Sections of Vela's Arm/vela.ini. By default, ExecuTorch chooses them for the target.
    system_config: _Name | None = None
    memory_mode: _Name | None = None


class EthosU(_Arm):
    summary = "ExecuTorch and Vela to an Ethos-U NPU; compiled, and its TOSA executed in its place"
    requires = _packages("ethos-u", "ethos-u-vela")
    options_type = EthosUOptions
    options: EthosUOptions
    marker = b"EthosUBackend"
    runtime_module = f"{__package__}.ethos_u_runtime"

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("int8",)

    def out_of_reach(self) -> tuple[Stage, ...]:
        return (Stage.LOAD, Stage.RUN, Stage.COMPARE)

    def _spec(self) -> Any:
        from executorch.backends.arm.ethosu import EthosUCompileSpec

        options = self.options
        return EthosUCompileSpec(options.target, options.system_config, options.memory_mode)

    def quantizer(self, plan: Narrowing, kept: Collection[Any]) -> Any:
        from executorch.backends.arm import quantizer

        return _configured(quantizer.EthosUQuantizer(self._spec()), kept)

    def convert(self, artifact: Artifact, job: Job) -> Any:
        from executorch.backends.arm.ethosu import EthosUPartitioner

        from torch_conformance.backends.executorch import lowering, vela

        with vela.postponed():
            partitioner = EthosUPartitioner(self._spec())
            return lowering.lower(artifact.value, partitioner, self.options.target, job)

    def compile(self, converted: Any, job: Job) -> Compiled:
        from torch_conformance.backends.executorch import lowering, vela

        parts = lowering.delegates(converted)
        files = _write_tosa(parts, job.folder)
        streams = vela.compile_all(files, self._spec().compiler_flags, job)
        for part, stream in zip(parts, streams, strict=True):
            part._processed_bytes = stream
        job.note(
            "Vela's command stream was not executed. What was compared is the TOSA that Vela was "
            "given, on Arm's reference model."
        )
        return replace(super().compile(converted, job), tosa=dict(zip(streams, files, strict=True)))

    def open_compiled(self, compiled: Compiled, job: Job) -> Any:
        from torch_conformance.backends.executorch.tosa_runtime import TosaPteModel

        return TosaPteModel(compiled.file, {}, lambda stream: compiled.tosa[stream].read_bytes())

    def save(self, compiled: Compiled, folder: Path, names: Names, job: Job) -> Saved:
        index = {_digest(stream): file.name for stream, file in compiled.tosa.items()}
        (folder / TOSA_INDEX).write_text(json.dumps(index, indent=2), encoding="utf-8")
        return super().save(compiled, folder, names, job)

    def open(self, file: Path, settings: dict[str, Any], job: Job) -> LoadedModel:
        from torch_conformance.backends.executorch.tosa_runtime import TosaPteModel

        def tosa_of(stream: bytes) -> bytes:
            try:
                index = json.loads(file.with_name(TOSA_INDEX).read_bytes())
                return file.with_name(index[_digest(stream)]).read_bytes()
            except (FileNotFoundError, KeyError):
                lacking = f"{file.name} has no TOSA beside it that it was compiled from"
                raise CannotExecute(f"{lacking}, and nothing here runs Vela's code") from None

        return TosaPteModel(file, {}, tosa_of)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
