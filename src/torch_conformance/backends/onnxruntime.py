"""ONNX Runtime."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import Package, installed_version
from torch_conformance.exporters.onnx import input_name

if TYPE_CHECKING:
    import torch

CUDA = "CUDAExecutionProvider"
ONNX_BFLOAT16 = 16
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
    provider = "{cuda}" if inputs[0].is_cuda else "CPUExecutionProvider"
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

    def missing(self, device: str) -> str | None:
        if device == "cuda" and installed_version("onnxruntime-gpu") is None:
            return 'onnxruntime on cuda needs onnxruntime-gpu: pip install ".[cuda]"'
        return None

    def convert(self, artifact: Artifact, job: Job) -> Path:
        return Path(artifact.value)

    def reproducer(self, kind: str) -> str:
        return _REPRODUCER.format(level=LEVELS[self.options.optimization], cuda=CUDA)

    def load(self, compiled: Path, job: Job) -> Runner:
        import onnxruntime

        on_cuda = job.device == "cuda"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        level = LEVELS[self.options.optimization]
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        # The profile is the only record of where each node really ran.
        options.enable_profiling = on_cuda
        options.profile_file_prefix = str(job.folder / "profile")
        providers = [(CUDA, {"use_tf32": 0})] if on_cuda else ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(
            compiled, options, providers=providers, enable_fallback=False
        )
        if on_cuda and CUDA not in session.get_providers():
            raise StageFailure("ONNX Runtime fell back to the CPU: its CUDA provider did not load")
        wanted = {node.name for node in session.get_inputs()}
        unchecked = on_cuda

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            nonlocal unchecked
            named = {input_name(n): tensor.cpu() for n, tensor in enumerate(inputs)}
            feed = {name: _to_value(tensor) for name, tensor in named.items() if name in wanted}
            outputs = [_to_tensor(value) for value in session.run_with_ort_values(None, feed)]
            if unchecked:
                unchecked = False
                check_placement(json.loads(Path(session.end_profiling()).read_bytes()), job)
            return outputs

        return run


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
            ("float" in kind.lower() or kind == "double") and len(shape) > 1
            for kind, shape in outputs
        )

    if fallen := sorted({node["op_name"] for node in on_cpu if computes_floats(node)}):
        raise StageFailure(f"ONNX Runtime fell back to the CPU for {', '.join(fallen)}")
    if on_cpu:
        names = ", ".join(sorted({node["op_name"] for node in on_cpu}))
        job.note(f"ONNX Runtime kept index and shape arithmetic on the CPU: {names}.")


def _to_value(tensor: torch.Tensor) -> Any:
    import torch
    from onnxruntime import OrtValue

    if tensor.dtype == torch.bfloat16:
        # numpy has no bfloat16, so its bits travel as integers.
        bits = tensor.view(torch.int16).numpy()
        return OrtValue.ortvalue_from_numpy_with_onnx_type(bits, ONNX_BFLOAT16)
    return OrtValue.ortvalue_from_numpy(tensor.numpy())


def _to_tensor(value: Any) -> torch.Tensor:
    import torch
    from torch.utils.dlpack import from_dlpack

    if value.element_type() == ONNX_BFLOAT16:
        return from_dlpack(value._ortvalue.to_dlpack()).clone()
    return torch.from_numpy(value.numpy().copy())
