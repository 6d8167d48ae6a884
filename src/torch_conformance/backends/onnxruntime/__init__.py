"""ONNX Runtime."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved
from torch_conformance.contracts.standalone import bound_source, short_source
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import Package, installed_version

if TYPE_CHECKING:
    import torch

#: Floats on the CPU count as shape arithmetic, such as a Resize's scales, only if one of these
#: ops made them and there are no more than a shape has.
SHAPE_OPS = {"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
SHAPE_OPS |= {"Add", "Ceil", "Div", "Floor", "Mul", "Sqrt", "Sub"}
LONGEST_SHAPE = 5


class OnnxRuntimeOptions(Options):
    optimization: Literal["none", "basic", "extended", "all"] = "all"


class OnnxRuntime(Backend):
    summary = "ONNX Runtime"
    takes = frozenset({"onnx"})
    devices = ("cpu", "cuda")
    requires = (Package("onnxruntime", "onnxruntime", alternatives=("onnxruntime-gpu",)),)
    options_type = OnnxRuntimeOptions
    without_optimizer = {"optimization": "none"}
    suffixes = (".onnx",)
    shows_activations = True
    runtime_module = f"{__name__}.runtime"
    _artifact: Artifact

    def missing(self, device: str) -> str | None:
        if device == "cuda" and installed_version("onnxruntime-gpu") is None:
            return 'onnxruntime on cuda needs onnxruntime-gpu: pip install ".[cuda]"'
        return None

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("none", "int8", "int8-weights", "int4-weights")

    def quantize(
        self, artifact: Artifact, scheme: str, samples: Sequence[Sequence[torch.Tensor]], job: Job
    ) -> Artifact:
        from torch_conformance.backends.onnxruntime.quantization import quantize

        return quantize(artifact, samples, job)

    def integer_kernels(self, compiled: Path, job: Job) -> int:
        from torch_conformance.backends.onnxruntime.quantization import integer_kernels

        return integer_kernels(compiled, self.settings(job))

    def convert(self, artifact: Artifact, job: Job) -> Path:
        self._artifact = artifact
        return Path(artifact.value)

    def reproducer(self, kind: str) -> str:
        level = self.options.optimization
        return bound_source("load", self.runtime_module, "load_exported", optimization=level)

    def short_reproducer(self, kind: str) -> str:
        if self.options.optimization != "all":
            return self.reproducer(kind)
        return short_source("load", f"{__name__}.reproducer", "briefly")

    def load(self, compiled: Path, job: Job) -> Runner:
        import onnxruntime

        from torch_conformance.backends.onnxruntime.runtime import OnnxModel
        from torch_conformance.contracts.arrays import runner_of

        options = onnxruntime.SessionOptions()
        # The profile is the only record of where each node really ran.
        unchecked = options.enable_profiling = job.device == "cuda"
        options.profile_file_prefix = str(job.folder / "profile")
        model = OnnxModel(compiled, self.settings(job), options)
        call = runner_of(model, by_name=True)

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            nonlocal unchecked
            outputs = call(inputs)
            if unchecked:
                unchecked = False
                check_placement(json.loads(Path(model.session.end_profiling()).read_bytes()), job)
            return outputs

        return run

    def save(self, compiled: Path, folder: Path, names: Names, job: Job) -> Saved:
        from torch_conformance.backends.onnxruntime.naming import save_named

        save_named(compiled, folder / "model.onnx", names, self._artifact)
        return Saved(folder / "model.onnx")


def check_placement(profile: list[dict[str, Any]], job: Job) -> None:
    """Fail where floats were computed on the CPU. It keeps shape arithmetic there on purpose."""
    on_cpu = [
        event["args"]
        for event in profile
        if event.get("cat") == "Node" and event["args"].get("provider") == "CPUExecutionProvider"
    ]

    def computes_floats(node: dict[str, Any]) -> bool:
        outputs = [item for output in node.get("output_type_shape", ()) for item in output.items()]
        return any(
            ("float" in kind.lower() or kind == "double")
            and (
                len(shape) > 1
                or math.prod(shape) > LONGEST_SHAPE
                or node["op_name"] not in SHAPE_OPS
            )
            for kind, shape in outputs
        )

    if fallen := sorted({node["op_name"] for node in on_cpu if computes_floats(node)}):
        raise StageFailure(f"ONNX Runtime fell back to the CPU for {', '.join(fallen)}")
    if on_cpu:
        names = ", ".join(sorted({node["op_name"] for node in on_cpu}))
        job.note(f"ONNX Runtime kept index and shape arithmetic on the CPU: {names}.")
