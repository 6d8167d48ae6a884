"""Static int8 with NNCF, OpenVINO's quantizer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

import torch_conformance.backends.openvino.runtime  # noqa: F401  # Turns NNCF's telemetry off too.
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Unavailable
from torch_conformance.core.host import Package, missing_packages
from torch_conformance.quantization.formats.program import through_quantizer

NNCF = Package("nncf", "openvino")
_TRANSFORMER_OP = re.compile("attention|layer_?norm|rms_?norm", re.IGNORECASE)


def quantize(artifact: Artifact, samples: Sequence[Sequence[torch.Tensor]], job: Job) -> Artifact:
    if absent := missing_packages("int8 on openvino", [NNCF]):
        raise Unavailable(absent)
    import nncf

    def calibrated(model: Any, data: list[Any], ops: Iterable[str]) -> Any:
        # NNCF wants to be told of a transformer, and otherwise leaves little of one.
        kind = nncf.ModelType.TRANSFORMER if any(map(_TRANSFORMER_OP.search, ops)) else None
        return nncf.quantize(model, nncf.Dataset(data), subset_size=len(data), model_type=kind)

    if artifact.kind == "export":
        data: list[Any] = [tuple(sample) for sample in samples]
        return through_quantizer(artifact, lambda module: calibrated(module, data, artifact.ops))

    import onnx

    from torch_conformance.quantization.formats.onnx import feed

    model, file = onnx.load(artifact.value), job.folder / "model.int8.onnx"
    names = [port.name for port in model.graph.input]
    data = [feed(names, sample) for sample in samples]
    onnx.save(calibrated(model, data, [node.op_type for node in model.graph.node]), file)
    return replace(artifact, value=file)
