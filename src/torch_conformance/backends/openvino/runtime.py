"""Runs an OpenVINO model on the CPU."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# OpenVINO and NNCF report their use to Intel as they are imported. Either of these stops that,
# and older releases know only the second.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", CI="true")

import openvino as openvino


def compile_model(model: Any, settings: Mapping[str, Any]) -> Any:
    config = {
        # Left to itself, OpenVINO chooses by the processor, and results differ between hosts.
        "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[settings["precision"]],
        "INFERENCE_NUM_THREADS": settings["threads"],
        # It would otherwise quantize the activations in front of 8-bit weights as it runs.
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    return openvino.Core().compile_model(model, "CPU", config)


class Model:
    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        compiled = compile_model(path, settings)
        self._request = compiled.create_infer_request()
        self.inputs = [min(port.names, default="") for port in compiled.inputs]
        self.outputs = [min(port.names, default="") for port in compiled.outputs]
        self.input_types = [port.element_type.to_dtype().name for port in compiled.inputs]

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        self._request.infer(list(arrays))
        return [output.data.copy() for output in self._request.output_tensors]
