"""OpenVINO as a backend of torch-conformance.

Cells are listed by importing this module, so torch and OpenVINO are imported only where they are
used, which is inside a worker.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from torch_conformance import (
    Artifact,
    Backend,
    Job,
    Numerics,
    Options,
    Package,
    Point,
    Recipe,
    Runner,
    StageFailure,
)

if TYPE_CHECKING:
    import openvino
    import torch

_UNCONVERTED = re.compile(r"(?:No conversion rule found for operations|Conversion is failed for).*")


class OpenVinoOptions(Options):
    #: Left to itself, OpenVINO chooses by the processor, and results would differ between hosts.
    precision: Literal["float32", "bfloat16"] = "float32"


@dataclass
class Converted:
    model: openvino.Model
    #: For each of the model's inputs, its position among the cell's input tensors.
    positions: Sequence[int]


class OpenVino(Backend):
    summary = "OpenVINO on the CPU"
    takes = frozenset({"export", "onnx"})
    requires = (Package("openvino"),)
    options_type = OpenVinoOptions
    options: OpenVinoOptions

    def numerics(self) -> Numerics:
        return Numerics(precision=self.options.precision)

    def convert(self, artifact: Artifact, job: Job) -> Converted:
        import openvino

        try:
            model = openvino.convert_model(artifact.value)
        except openvino.frontend.OpConversionFailure as error:
            # Its first line only places the check in OpenVINO's own source.
            raise StageFailure("; ".join(_UNCONVERTED.findall(str(error))) or str(error)) from error
        if artifact.kind == "export":
            return Converted(model, range(len(model.inputs)))
        # An ONNX model lacks the inputs that it ignores. The others are named by position.
        names = [min(n for n in port.names if n.startswith("input_")) for port in model.inputs]
        return Converted(model, [int(name.removeprefix("input_")) for name in names])

    def compile(self, converted: Converted, job: Job) -> tuple[openvino.CompiledModel, Converted]:
        import openvino

        openvino.save_model(converted.model, job.folder / "model.xml", compress_to_fp16=False)
        job.record_command(["benchmark_app", "-m", "model.xml", "-niter", "1"])
        precision = {"float32": "f32", "bfloat16": "bf16"}[self.options.precision]
        config = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": job.threads}
        return openvino.Core().compile_model(converted.model, "CPU", config), converted

    def load(self, compiled: tuple[openvino.CompiledModel, Converted], job: Job) -> Runner:
        import torch

        model, converted = compiled
        request = model.create_infer_request()

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            request.infer([tensors[position].numpy() for position in converted.positions])
            return [torch.from_numpy(output.data) for output in request.output_tensors]

        return run


def to_core_aten(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    return program.run_decompositions()


RECIPES = [
    Recipe(
        "openvino-core-aten",
        Point.PROGRAM,
        "conformance_openvino:to_core_aten",
        summary="Decompose to Core ATen, for ops that OpenVINO has no conversion rule for.",
        removes=("*No conversion rule found*",),
        backends=("openvino",),
    )
]
