"""LiteRT, formerly TensorFlow Lite, through litert-torch."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core.host import Package

if TYPE_CHECKING:
    from torch_conformance.contracts.exporter import Artifact

FILE_NAME = "model.tflite"


class LiteRtOptions(Options):
    #: With `builtin`, nothing is delegated: every op runs in the runtime's own kernels.
    kernels: Literal["xnnpack", "builtin"] = "xnnpack"


class LiteRt(Backend):
    summary = "litert-torch to a .tflite file, run by LiteRT on the CPU"
    takes = frozenset({"export"})
    suffixes = (".tflite",)
    runtime_module = f"{__name__}.runtime"
    requires = (Package("litert-torch", "litert"), Package("ai-edge-litert", "litert"))
    preload = ("litert_torch",)
    options_type = LiteRtOptions
    _artifact: Artifact

    def numerics(self) -> Numerics:
        return Numerics(narrows={"int64": "int32", "float64": "float32"})

    def convert(self, artifact: Artifact, job: Job) -> Path:
        from torch_conformance.backends.litert.runtime import convert
        from torch_conformance.graph.exporting import dynamic_shapes_of

        self._artifact, file = artifact, job.folder / FILE_NAME
        return convert(artifact.value, artifact.inputs, file, dynamic_shapes_of(artifact))

    def load(self, compiled: Path, job: Job) -> Runner:
        from torch_conformance.backends.litert.delegation import delegation_of
        from torch_conformance.backends.litert.runtime import LiteRtModel
        from torch_conformance.contracts.arrays import runner_of

        model = LiteRtModel(compiled, self.settings(job))
        if self.options.kernels == "xnnpack":
            job.report("delegation", delegation_of(model.interpreter, self._artifact.value))
        return runner_of(model)

    def save(self, compiled: Path, folder: Path, names: Names, job: Job) -> Saved:
        return Saved(Path(shutil.copy(compiled, folder / FILE_NAME)))

    def reproducer(self, kind: str) -> str:
        kernels = self.options.kernels
        return bound_source("load", self.runtime_module, "convert_and_load", kernels=kernels)
