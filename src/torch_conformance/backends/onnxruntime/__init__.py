"""ONNX Runtime."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import Artifact, input_name
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved, script_from
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import Package, installed_version

if TYPE_CHECKING:
    import torch

CUDA = "CUDAExecutionProvider"
#: Floats on the CPU count as shape arithmetic, such as a Resize's scales, only if one of these
#: ops made them and there are no more than a shape has.
SHAPE_OPS = {"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
SHAPE_OPS |= {"Add", "Ceil", "Div", "Floor", "Mul", "Sqrt", "Sub"}
LONGEST_SHAPE = 5
LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_REPRODUCER = """\
def load(exported, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{level}
    provider = ("{cuda}", {{"use_tf32": 0}}) if inputs[0].is_cuda else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(exported, options, providers=[provider])

    def run(tensors):
        named = {{f"input_{{n}}": x.cpu().numpy() for n, x in enumerate(tensors)}}
        feed = {{one.name: named[one.name] for one in session.get_inputs()}}
        return [torch.from_numpy(x) for x in session.run(None, feed)]

    return run
"""


class OnnxRuntimeOptions(Options):
    optimization: Literal["none", "basic", "extended", "all"] = "all"


class OnnxRuntime(Backend):
    summary = "ONNX Runtime"
    takes = frozenset({"onnx"})
    devices = ("cpu", "cuda")
    requires = (Package("onnxruntime", "onnxruntime", alternatives=("onnxruntime-gpu",)),)
    options_type = OnnxRuntimeOptions
    suffixes = (".onnx",)
    _artifact: Artifact

    def missing(self, device: str) -> str | None:
        if device == "cuda" and installed_version("onnxruntime-gpu") is None:
            return 'onnxruntime on cuda needs onnxruntime-gpu: pip install ".[cuda]"'
        return None

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("none", "int8")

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
        return _REPRODUCER.format(level=LEVELS[self.options.optimization], cuda=CUDA)

    def load(self, compiled: Path, job: Job) -> Runner:
        import onnxruntime

        from torch_conformance.backends.onnxruntime.runtime import Model
        from torch_conformance.contracts.arrays import to_array, to_tensor

        options = onnxruntime.SessionOptions()
        # The profile is the only record of where each node really ran.
        unchecked = options.enable_profiling = job.device == "cuda"
        options.profile_file_prefix = str(job.folder / "profile")
        model = Model(compiled, self.settings(job), options)

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            nonlocal unchecked
            named = {input_name(n): tensor for n, tensor in enumerate(inputs)}
            outputs = model([to_array(named[name]) for name in model.inputs])
            if unchecked:
                unchecked = False
                check_placement(json.loads(Path(model.session.end_profiling()).read_bytes()), job)
            return list(map(to_tensor, outputs))

        return run

    def save(self, compiled: Path, folder: Path, names: Names, job: Job) -> Saved:
        from torch_conformance.backends.onnxruntime.naming import save_named

        save_named(compiled, folder / "model.onnx", names, self._artifact)
        return Saved(folder / "model.onnx")

    def script(self) -> str:
        return script_from(Path(__file__).with_name("runtime.py"))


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
