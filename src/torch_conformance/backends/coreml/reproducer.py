"""A Core ML cell's stages, as repro.py repeats them with coremltools alone."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import coremltools as ct
import torch
from coremltools.converters.mil import Builder
from coremltools.converters.mil.mil import Function, types

from torch_conformance.backends.coreml.compile_checks import program_rejections
from torch_conformance.backends.coreml.runtime import Features
from torch_conformance.contracts.arrays import runner_of


def convert_and_load(
    exported: Any,
    inputs: Sequence[torch.Tensor],
    compute_units: str,
    compute_precision: str | None = None,
    minimum_deployment_target: str | None = None,
) -> Any:
    """To an ML Program if there is a `compute_precision`, and otherwise to a NeuralNetwork."""
    how: dict[str, Any] = {"convert_to": "mlprogram" if compute_precision else "neuralnetwork"}
    if isinstance(exported, str | Path):
        model, has_state = torch.jit.load(exported), False
        how["inputs"] = [
            ct.TensorType(shape=x.shape or (1,), dtype=x.numpy().dtype) for x in inputs
        ]
    else:
        model = exported.run_decompositions({})
        has_state = bool(model.graph_signature.buffers_to_mutate)
    if compute_precision:
        is_half = any(x.dtype == torch.float16 for x in inputs)
        oldest = "iOS18" if has_state else "iOS16" if is_half else "iOS15"
        how["minimum_deployment_target"] = ct.target[minimum_deployment_target or oldest]
        how["compute_precision"] = ct.precision(compute_precision)
    # This is how coremltools reports that Core ML could not compile the model.
    warnings.filterwarnings("error", "You will not be able to run predict")
    converted = ct.convert(model, compute_units=ct.ComputeUnit[compute_units.upper()], **how)
    function = converted._mil_program.functions["main"]
    if sys.platform != "darwin" and (rejection := next(program_rejections(function), None)):
        raise ValueError(rejection.reason)

    def predict(feed: dict[str, Any]) -> Any:
        if has_state:
            raise SystemExit("this script does not repeat Core ML's state")
        return converted.predict(feed) if sys.platform == "darwin" else infer(function, feed)

    run = runner_of(Features(converted.get_spec().description, predict))
    return lambda tensors: [
        output.reshape(()) if var.rank == 0 else output
        for output, var in zip(run(tensors), function.outputs, strict=True)
    ]


def infer(function: Any, feed: dict[str, Any]) -> dict[str, Any]:
    """Without Core ML: build each op again on constants, and let coremltools compute it."""
    values = {
        var: feed[var.name].astype(types.nptype_from_builtin(var.dtype))
        for var in function.inputs.values()
    }
    with Function({}, opset_version=function.opset_version):
        for op in function.operations:
            outputs = op.outputs
            if op.op_type != "const" and not op.blocks:
                operands = {
                    name: [values[v] for v in var] if isinstance(var, tuple | list) else values[var]
                    for name, var in op.inputs.items()
                }
                outputs = getattr(Builder, op.op_type)(**operands)
            outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
            if any(var.val is None for var in outputs):
                raise SystemExit(f"needs macOS: coremltools cannot compute {op.op_type} itself")
            values.update(zip(op.outputs, (var.val for var in outputs), strict=False))
    return {var.name: values[var] for var in function.outputs}
