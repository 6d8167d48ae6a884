"""OpenVINO as a backend. It is imported through `runtime` alone, which turns telemetry off."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved, script_from
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import Package

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact

FILE_NAME = "model.xml"
#: The lines of an error that only say where in OpenVINO's source it was raised.
_PLACE = re.compile(r"^(?:Check '.*' failed at|Exception from) \S+:\d+:\n", re.MULTILINE)
_UNCONVERTED = re.compile(r"(?:No conversion rule found for operations|Conversion is failed for).*")
_REPRODUCER = """\
def load(exported, inputs):
    import os

    os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", CI="true")
    import openvino

    model = openvino.convert_model(exported)
    positions = {positions}
    config = {{"INFERENCE_PRECISION_HINT": "{precision}", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}}
    compiled = openvino.Core().compile_model(model, "CPU", config)

    def run(tensors):
        results = compiled([tensors[position].numpy() for position in positions])
        return [torch.from_numpy(results[port]) for port in compiled.outputs]

    return run
"""


class OpenVinoOptions(Options):
    precision: Literal["float32", "bfloat16"] = "float32"


@dataclass(frozen=True)
class Converted:
    """What `convert` returns, and so what a recipe at the `ir` point is given."""

    #: The `openvino.Model`.
    model: Any
    #: For each of its inputs, the position among the cell's input tensors.
    positions: Sequence[int]
    #: The `openvino.CompiledModel`, after `compile`.
    compiled: Any = None


class OpenVino(Backend):
    summary = "OpenVINO on the CPU"
    takes = frozenset({"export", "onnx"})
    suffixes = (".xml",)
    requires = (Package("openvino", "openvino"),)
    options_type = OpenVinoOptions
    options: OpenVinoOptions

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("none", "int8")

    def quantize(
        self, artifact: Artifact, scheme: str, samples: Sequence[Sequence[torch.Tensor]], job: Job
    ) -> Artifact:
        from torch_conformance.backends.openvino.quantization import quantize

        return quantize(artifact, samples, job)

    def numerics(self) -> Numerics:
        return Numerics(precision=self.options.precision)

    def convert(self, artifact: Artifact, job: Job) -> Converted:
        from torch_conformance.backends.openvino.runtime import openvino

        try:
            model = openvino.convert_model(artifact.value)
        except Exception as error:
            if unconverted := _UNCONVERTED.findall(str(error)):
                raise StageFailure("; ".join(unconverted)) from error
            raise _plain(error) from error
        if artifact.kind == "onnx":
            # The file lacks the inputs that it ignores. The others are named by position.
            names = [min(n for n in port.names if n.startswith("input_")) for port in model.inputs]
            positions = [int(name.removeprefix("input_")) for name in names]
        else:
            # The converter takes a first input that nothing reads for `self`, and drops it.
            count = len(artifact.inputs)
            positions = list(range(count - len(model.inputs), count))
            # It also leaves every size open, though the graph holds for the example's only.
            shapes = [openvino.PartialShape(_shape(artifact, at)) for at in positions]
            model.reshape(dict(enumerate(shapes)))
        return Converted(model, positions)

    def compile(self, converted: Converted, job: Job) -> Converted:
        from torch_conformance.backends.openvino.runtime import compile_model, openvino

        openvino.save_model(converted.model, job.folder / FILE_NAME, compress_to_fp16=False)
        settings = self.settings(job)
        try:
            return replace(converted, compiled=compile_model(converted.model, settings))
        except RuntimeError as error:
            raise _plain(error) from error

    def load(self, compiled: Converted, job: Job) -> Runner:
        from torch_conformance.backends.openvino.tensors import to_openvino, to_torch

        request = compiled.compiled.create_infer_request()

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            try:
                request.infer([to_openvino(tensors[position]) for position in compiled.positions])
            except RuntimeError as error:
                raise _plain(error) from error
            return [to_torch(output) for output in request.output_tensors]

        return run

    def integer_kernels(self, compiled: Converted, job: Job) -> int:
        kernels = compiled.compiled.get_runtime_model().get_ordered_ops()
        facts = [{key: value.astype(str) for key, value in op.rt_info.items()} for op in kernels]
        moving = ("Const", "Convert", "Input", "Output", "Reorder", "Reshape", "Transpose")
        computing = [fact for fact in facts if fact["layerType"] not in moving]
        return sum(fact["runtimePrecision"] in ("i8", "u8") for fact in computing)

    def save(self, compiled: Converted, folder: Path, names: Names, job: Job) -> Saved:
        from torch_conformance.backends.openvino.runtime import openvino

        model = compiled.model.clone()
        for port, position in zip(model.inputs, compiled.positions, strict=True):
            port.set_names({names.inputs[position]})
        for port, name in zip(model.outputs, names.outputs, strict=True):
            port.set_names({name})
        openvino.save_model(model, folder / FILE_NAME, compress_to_fp16=False)
        return Saved(folder / FILE_NAME)

    def script(self) -> str:
        return script_from(Path(__file__).with_name("runtime.py"))

    def reproducer(self, kind: str) -> str:
        by_name = '[int(port.any_name.removeprefix("input_")) for port in model.inputs]'
        return _REPRODUCER.format(
            positions=by_name if kind == "onnx" else "range(-len(model.inputs), 0)",
            precision={"float32": "f32", "bfloat16": "bf16"}[self.options.precision],
        )


def _plain(error: Exception) -> StageFailure:
    return StageFailure(_PLACE.sub("", str(error)) or repr(error))


def _shape(artifact: Artifact, position: int) -> list[Any]:
    """Each size, or its bounds. -1 stands for no upper bound."""
    sizes: list[Any] = list(artifact.inputs[position].shape)
    for axis, name in (artifact.dynamic[position] if artifact.dynamic else {}).items():
        smallest, largest = artifact.ranges.get(name, (0, None))
        sizes[axis] = (smallest, largest or -1)
    return sizes
