"""OpenVINO as a backend. It is imported through `runtime` alone, which turns telemetry off."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import input_name
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved
from torch_conformance.contracts.standalone import bound_source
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


class OpenVinoOptions(Options):
    precision: Literal["float32", "bfloat16"] = "float32"


@dataclass(frozen=True)
class Converted:
    """What `convert` returns, and so what a recipe at the `ir` point is given."""

    #: The `openvino.Model`. Its inputs are named by their position among the cell's.
    model: Any
    #: The `OpenVinoModel`, after `compile`.
    loaded: Any = None


class OpenVino(Backend):
    summary = "OpenVINO on the CPU"
    takes = frozenset({"export", "onnx"})
    suffixes = (".xml",)
    runtime_module = f"{__package__}.runtime"
    requires = (Package("openvino", "openvino"),)
    options_type = OpenVinoOptions
    options: OpenVinoOptions

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("none", "int8")

    def quantize(
        self, artifact: Artifact, scheme: str, samples: Sequence[Sequence[torch.Tensor]], job: Job
    ) -> Artifact:
        from torch_conformance.quantization.nncf import quantize

        return quantize(artifact, samples, job)

    def numerics(self) -> Numerics:
        return Numerics(precision=self.options.precision)

    def convert(self, artifact: Artifact, job: Job) -> Converted:
        from torch_conformance.backends.openvino.runtime import convert

        inputs = [tuple(tensor.shape) for tensor in artifact.inputs]
        bounds = [
            {axis: artifact.ranges.get(name, (0, None)) for axis, name in axes.items()}
            for axes in artifact.dynamic
        ]
        try:
            return Converted(convert(artifact.value, inputs, bounds))
        except Exception as error:
            if unconverted := _UNCONVERTED.findall(str(error)):
                raise StageFailure("; ".join(unconverted)) from error
            raise _plain(error) from error

    def compile(self, converted: Converted, job: Job) -> Converted:
        from torch_conformance.backends.openvino.runtime import OpenVinoModel, openvino

        openvino.save_model(converted.model, job.folder / FILE_NAME, compress_to_fp16=False)
        try:
            return replace(converted, loaded=OpenVinoModel(converted.model, self.settings(job)))
        except RuntimeError as error:
            raise _plain(error) from error

    def load(self, compiled: Converted, job: Job) -> Runner:
        from torch_conformance.contracts.arrays import runner_of

        call = runner_of(compiled.loaded, by_name=True)

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            try:
                return call(tensors)
            except RuntimeError as error:
                raise _plain(error) from error

        return run

    def integer_kernels(self, compiled: Converted, job: Job) -> int:
        kernels = compiled.loaded.compiled.get_runtime_model().get_ordered_ops()
        facts = [{key: value.astype(str) for key, value in op.rt_info.items()} for op in kernels]
        moving = ("Const", "Convert", "Input", "Output", "Reorder", "Reshape", "Transpose")
        computing = [fact for fact in facts if fact["layerType"] not in moving]
        return sum(fact["runtimePrecision"] in ("i8", "u8") for fact in computing)

    def save(self, compiled: Converted, folder: Path, names: Names, job: Job) -> Saved:
        from torch_conformance.backends.openvino.runtime import openvino

        model = compiled.model.clone()
        renamed = {input_name(position): name for position, name in enumerate(names.inputs)}
        for port in model.inputs:
            port.set_names({renamed[port.any_name]})
        for port, name in zip(model.outputs, names.outputs, strict=True):
            port.set_names({name})
        openvino.save_model(model, folder / FILE_NAME, compress_to_fp16=False)
        return Saved(folder / FILE_NAME)

    def reproducer(self, kind: str) -> str:
        precision = self.options.precision
        return bound_source("load", self.runtime_module, "convert_and_load", precision=precision)


def _plain(error: Exception) -> StageFailure:
    return StageFailure(_PLACE.sub("", str(error)) or repr(error))
