"""Runs an ONNX file with ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from torch_conformance.contracts.arrays import runner_of

# ONNX Runtime reports its use to Microsoft unless this is set before it starts.
os.environ.update(ORT_DISABLE_TELEMETRY="1")

import onnxruntime as ort

ort.disable_telemetry_events()

CUDA = "CUDAExecutionProvider"
ONNX_BFLOAT16 = 16
LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
NUMPY_TYPES = {"float": "float32", "double": "float64"}


class OnnxModel:
    def __init__(self, path: Path, settings: dict[str, Any], options: Any = None) -> None:
        options = options or ort.SessionOptions()
        options.intra_op_num_threads = settings["threads"]
        options.graph_optimization_level = LEVELS[settings["optimization"]]
        on_cuda = settings["device"] == "cuda"
        if on_cuda:
            ort.preload_dlls()  # Finds the CUDA libraries that pip installed.
        providers = [(CUDA, {"use_tf32": 0})] if on_cuda else ["CPUExecutionProvider"]
        self.session = ort.InferenceSession(path, options, providers, enable_fallback=False)
        if on_cuda and CUDA not in self.session.get_providers():
            raise RuntimeError("ONNX Runtime fell back to the CPU: its CUDA provider did not load")
        self.inputs = [one.name for one in self.session.get_inputs()]
        self.outputs = [one.name for one in self.session.get_outputs()]
        types = [one.type.removeprefix("tensor(")[:-1] for one in self.session.get_inputs()]
        self.input_types = [NUMPY_TYPES.get(name, name) for name in types]
        both = (*self.session.get_inputs(), *self.session.get_outputs())
        self.has_bfloat16 = any("bfloat16" in one.type for one in both)
        self.input_shapes = [one.shape for one in self.session.get_inputs()]

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        if not self.has_bfloat16:
            # Wrapping and copying each array would add a tenth to a decoder's step.
            plain = (np.asarray(array, order="C") for array in arrays)
            return list(self.session.run(self.outputs, dict(zip(self.inputs, plain, strict=True))))
        feed = dict(zip(self.inputs, map(to_value, arrays), strict=True))
        return [from_value(value) for value in self.session.run_with_ort_values(None, feed)]


Model = OnnxModel


def load_exported(exported: str, inputs: Sequence[Any], optimization: str) -> Any:
    settings = {"threads": 1, "optimization": optimization, "device": inputs[0].device.type}
    return runner_of(OnnxModel(Path(exported), settings), by_name=True)


def to_value(array: Any) -> Any:
    array = np.asarray(array, order="C")
    if array.dtype.name == "bfloat16":
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.int16), ONNX_BFLOAT16)
    return ort.OrtValue.ortvalue_from_numpy(array)


def from_value(value: Any) -> Any:
    if value.element_type() != ONNX_BFLOAT16:
        return value.numpy().copy()
    import ctypes

    import ml_dtypes

    bits = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(bits, ml_dtypes.bfloat16).reshape(value.shape()).copy()
