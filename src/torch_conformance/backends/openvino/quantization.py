"""Static int8 with NNCF, OpenVINO's quantizer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

import torch_conformance.backends.openvino.runtime  # noqa: F401  # Turns NNCF's telemetry off too.
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Unavailable
from torch_conformance.core.host import Package, missing_packages
from torch_conformance.graph.quantized.program import through_quantizer

NNCF = Package("nncf", "openvino")


def quantize(artifact: Artifact, samples: Sequence[Sequence[torch.Tensor]], job: Job) -> Artifact:
    if absent := missing_packages("int8 on openvino", [NNCF]):
        raise Unavailable(absent)
    import nncf

    def calibrated(model: Any, data: list[Any]) -> Any:
        return nncf.quantize(model, nncf.Dataset(data), subset_size=len(data))

    if artifact.kind == "export":
        return through_quantizer(artifact, lambda one: calibrated(one, list(map(tuple, samples))))

    import onnx

    from torch_conformance.graph.quantized.onnx import feed

    model, file = onnx.load(artifact.value), job.folder / "model.int8.onnx"
    names = [port.name for port in model.graph.input]
    onnx.save(calibrated(model, [feed(names, sample) for sample in samples]), file)
    return replace(artifact, value=file)
