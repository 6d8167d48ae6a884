"""Quantizing with ONNX Runtime's tools: static int8 as QDQ, dynamic int8, or weights alone."""

import functools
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
from torch_conformance.backends.onnxruntime.weights import Weights
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.quantization import nncf
from torch_conformance.quantization.formats.onnx import feed, float_nodes, values_of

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
    plan, scheme = artifact.narrowing, artifact.narrowing.quantization
    model, file = onnx.load(artifact.value), job.folder / f"model.{scheme}.onnx"
    kept = float_nodes(model, artifact)
    # The exporter's shapes for weights contradict a quantizer that transposes those.
    del model.graph.value_info[:]
    weights, names = Weights(model, {node.output[0] for node in kept}), [x.name for x in kept]
    if scheme == "int8" and plan.nncf:
        # With NNCF's own form of a table, each call would turn all of it into floats.
        before = {node.name for node in model.graph.node}
        weights.tables_by_row()
        lookups = [node.name for node in model.graph.node if node.name not in before]
        _by_nncf(model, file, samples, [*names, *lookups])
    elif scheme == "int8" and not plan.int8_dynamic:
        _static(model, file, samples, names)
    elif scheme == "int8":
        weights.tables_by_row()
        quantization.quantize_dynamic(
            model,
            file,
            op_types_to_quantize=["MatMul", "LSTM"],
            per_channel=True,
            reduce_range=True,
            # It splits a Gemm into a MatMul and an Add first.
            nodes_to_exclude=[*names, *(f"{name}_MatMul" for name in names)],
        )
    else:
        bits = 4 if scheme == "int4-weights" else 8
        examples = functools.partial(values_of, model, artifact.inputs)
        weights.in_blocks(bits, 8 if plan.int8_tables else bits, examples)
        onnx.save(model, file)
    return replace(artifact, value=file)


def _static(
    model: Any, file: Path, samples: Sequence[Sequence[torch.Tensor]], kept: list[str]
) -> None:
    names = [port.name for port in model.graph.input]
    feeds = (feed(names, sample) for sample in samples)
    is_transformer = _has_attention(model)
    quantization.quantize_static(
        model,
        file,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=_OF_TRANSFORMERS if is_transformer else None,
        nodes_to_exclude=kept,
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


def _by_nncf(
    model: Any, file: Path, samples: Sequence[Sequence[torch.Tensor]], kept: list[str]
) -> None:
    feeds = [feed([port.name for port in model.graph.input], sample) for sample in samples]
    model = nncf.calibrated(model, feeds, [node.op_type for node in model.graph.node], kept)
    del model.graph.value_info[:]
    stored = {one.name: one for one in model.graph.initializer}
    # On x86, ONNX Runtime multiplies signed activations more slowly than floats. NNCF gives each
    # pair of conversions a zero point of its own, so moving that leaves the values as they are.
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] not in stored:
            zero = stored[node.input[2]]
            if (values := onnx.numpy_helper.to_array(zero)).dtype == np.int8:
                unsigned = (values.astype(np.int16) + 128).astype(np.uint8)
                zero.CopyFrom(onnx.numpy_helper.from_array(unsigned, zero.name))
    onnx.save(model, file)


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
