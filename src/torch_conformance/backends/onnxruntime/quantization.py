"""Static int8 with ONNX Runtime's quantizer, in the QDQ format."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization

from torch_conformance.backends.onnxruntime.runtime import OnnxModel
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.quantization.formats.onnx import feed

_INTEGER_KERNELS = (
    "QLinear",
    "QGemm",
    "QAttention",
    "MatMulInteger",
    "ConvInteger",
    "DynamicQuantize",
)
#: By default the sum of attention scores and their mask is quantized too, and the mask's huge
#: values then leave no step for the scores.
_OF_TRANSFORMERS = ["Conv", "Gather", "Gemm", "MatMul"]


def quantize(artifact: Artifact, samples: Sequence[Sequence[torch.Tensor]], job: Job) -> Artifact:
    model, file = onnx.load(artifact.value), job.folder / "model.int8.onnx"
    names = [port.name for port in model.graph.input]
    feeds = (feed(names, sample) for sample in samples)
    is_transformer = _has_attention(model)
    quantization.quantize_static(
        model,
        file,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=_OF_TRANSFORMERS if is_transformer else None,
        per_channel=True,
        # With full 8-bit weights, sums overflow on the x86 processors that lack VNNI.
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,
        extra_options={
            # A ReLU stays in the file, so that its rounding can be switched off without losing it.
            "QDQKeepRemovableActivations": True,
            "TensorQuantOverrides": {} if is_transformer else _softmax_scales(model),
        },
    )
    return replace(artifact, value=file)


def _softmax_scales(model: Any) -> dict[str, list[dict[str, Any]]]:
    """QLinearSoftmax multiplies by floor(1 / scale), which is 254 for the default of 1/255."""
    exact = {"scale": np.array(1 / 256, np.float32), "zero_point": np.array(0, np.uint8)}
    return {node.output[0]: [exact] for node in model.graph.node if node.op_type == "Softmax"}


def _has_attention(model: Any) -> bool:
    ops = {node.op_type for node in model.graph.node}
    return "Attention" in ops or {"Softmax", "MatMul"} <= ops


def integer_kernels(file: Path, settings: dict[str, Any]) -> int:
    """In the graph that the optimizer leaves: only it fuses the pairs of conversions away."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = optimized = f"{folder}/optimized.onnx"
        options.log_severity_level = 3
        OnnxModel(file, settings, options)
        nodes = onnx.load(optimized).graph.node
    return sum(node.op_type.startswith(_INTEGER_KERNELS) for node in nodes)
