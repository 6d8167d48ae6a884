"""Converts a model for OpenVINO, and runs it on the CPU."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from torch_conformance.contracts.arrays import runner_of

# OpenVINO and NNCF report their use to Intel as they are imported. Either of these stops that,
# and older releases know only the second.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", CI="true")

import openvino as openvino


class OpenVinoModel:
    def __init__(self, path: Any, settings: Mapping[str, Any]) -> None:
        """`path` may also be an `openvino.Model`."""
        precision = {"float32": "f32", "bfloat16": "bf16"}[settings["precision"]]
        config = {
            # Left to itself, OpenVINO chooses by the processor, and results differ between hosts.
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": settings["threads"],
            # It would otherwise quantize the activations in front of 8-bit weights as it runs.
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }
        self.compiled = openvino.Core().compile_model(path, "CPU", config)
        self.request, ports = self.compiled.create_infer_request(), self.compiled.inputs
        self.inputs = [min(port.names, default="") for port in ports]
        self.outputs = [min(port.names, default="") for port in self.compiled.outputs]
        self.input_types = [dtype_of(port.element_type).name for port in ports]
        self.input_shapes = [
            [size.get_length() if size.is_static else None for size in port.partial_shape]
            for port in ports
        ]

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        self.request.infer(list(map(to_openvino, arrays)))
        outputs = self.request.output_tensors
        return [output.data.view(dtype_of(output.element_type)).copy() for output in outputs]


Model = OpenVinoModel


def dtype_of(element_type: Any) -> Any:
    """OpenVINO's own `to_dtype` takes bfloat16 for float16."""
    if element_type != openvino.Type.bf16:
        return element_type.to_dtype()
    import ml_dtypes

    return np.dtype(ml_dtypes.bfloat16)


def to_openvino(array: Any) -> Any:
    array = np.require(array, requirements=["C", "W"])
    if array.dtype.name != "bfloat16":
        return array
    return openvino.Tensor(array.view(np.int16), list(array.shape), openvino.Type.bf16)


def convert(
    exported: Any,
    shapes: Sequence[Sequence[int]],
    bounds: Sequence[Mapping[int, tuple[int, int | None]]] = (),
) -> Any:
    """For each input, `shapes` has the example's sizes and `bounds` the ranges of dynamic ones."""
    model, declared = openvino.convert_model(exported), {}
    is_onnx = isinstance(exported, str | Path)
    for index, port in enumerate(model.inputs):
        if is_onnx:
            # The file lacks the inputs that it ignores. The others are named by position.
            name = min(name for name in port.names if name.startswith("input_"))
            position, sizes = int(name.removeprefix("input_")), list(port.partial_shape)
        else:
            # The converter takes a first input that nothing reads for `self`, and drops it.
            position = index + len(shapes) - len(model.inputs)
            # It also leaves every size open, though the graph holds for the example's only.
            sizes = list(map(openvino.Dimension, shapes[position]))
        for axis, (smallest, largest) in (bounds[position] if bounds else {}).items():
            sizes[axis] = openvino.Dimension(smallest, largest or -1)
        port.set_names({f"input_{position}"})
        declared[index] = openvino.PartialShape(sizes)
    model.reshape(declared)
    return model


def convert_and_load(exported: Any, inputs: Sequence[Any], precision: str) -> Any:
    """Every size stays open, since the calls may differ in theirs."""
    shapes = [[-1] * tensor.dim() for tensor in inputs]
    settings = {"precision": precision, "threads": 1}
    return runner_of(OpenVinoModel(convert(exported, shapes), settings), by_name=True)
