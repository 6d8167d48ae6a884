"""LiteRT, formerly TensorFlow Lite, through litert-torch."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved, script_from
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core.host import Package

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact

FILE_NAME = "model.tflite"
_REPRODUCER = """

def load(exported, inputs):
    import litert_torch

    litert_torch.convert(exported.module(check_guards=False), tuple(inputs)).export("model.tflite")
    model = Tflite(Path("model.tflite"), {"threads": 1, "kernels": KERNELS})

    def run(tensors):
        arrays = [x.numpy().astype(dtype) for x, dtype in zip(tensors, model.input_types)]
        return [torch.from_numpy(x) for x in model(arrays)]

    return run
"""


class LiteRtOptions(Options):
    #: With `builtin`, nothing is delegated: every op runs in the runtime's own kernels.
    kernels: Literal["xnnpack", "builtin"] = "xnnpack"


class LiteRt(Backend):
    summary = "litert-torch to a .tflite file, run by LiteRT on the CPU"
    takes = frozenset({"export"})
    suffixes = (".tflite",)
    requires = (Package("litert-torch", "litert"), Package("ai-edge-litert", "litert"))
    preload = ("litert_torch",)
    options_type = LiteRtOptions
    _artifact: Artifact

    def numerics(self) -> Numerics:
        return Numerics(narrows={"int64": "int32", "float64": "float32"})

    def convert(self, artifact: Artifact, job: Job) -> Path:
        import litert_torch

        from torch_conformance.graph.exporting import dynamic_shapes_of

        self._artifact = artifact
        # The converter takes a module, and exports that itself.
        module = artifact.value.module(check_guards=False)
        shapes = dynamic_shapes_of(artifact)
        converted = litert_torch.convert(module, tuple(artifact.inputs), dynamic_shapes=shapes)
        converted.export(str(job.folder / FILE_NAME))
        return job.folder / FILE_NAME

    def load(self, compiled: Path, job: Job) -> Runner:
        from torch_conformance.backends.litert.delegation import delegation_of
        from torch_conformance.backends.litert.runtime import Model
        from torch_conformance.contracts.arrays import to_array, to_tensor

        model = Model(compiled, self.settings(job))
        if self.options.kernels == "xnnpack":
            job.report("delegation", delegation_of(model.interpreter, self._artifact.value))

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            pairs = zip(tensors, model.input_types, strict=True)
            return [to_tensor(x) for x in model([to_array(x).astype(dtype) for x, dtype in pairs])]

        return run

    def save(self, compiled: Path, folder: Path, names: Names, job: Job) -> Saved:
        return Saved(Path(shutil.copy(compiled, folder / FILE_NAME)))

    def script(self) -> str:
        return script_from(Path(__file__).with_name("runtime.py"))

    def reproducer(self, kind: str) -> str:
        # The reproducer has a class `Model` of its own.
        runtime = self.script().replace("class Model:", "class Tflite:")
        return runtime + _REPRODUCER.replace("KERNELS", f'"{self.options.kernels}"')
