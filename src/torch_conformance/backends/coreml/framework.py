"""Compiling with Core ML itself, on macOS. Not verified on a Mac."""

import collections
import dataclasses
from typing import Any

from torch_conformance.backends.coreml import runtime
from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import CannotExecute, StageFailure
from torch_conformance.core.messages import describe

_DEVICES = {
    "MLCPUComputeDevice": "CPU",
    "MLGPUComputeDevice": "GPU",
    "MLNeuralEngineComputeDevice": "Neural Engine",
}


def compile_model(converted: Converted, compute_units: str, job: Job) -> Converted:
    try:
        model = runtime.load(converted.path, compute_units)
    except NotImplementedError as reason:
        raise CannotExecute(str(reason)) from None
    except RuntimeError as error:
        raise StageFailure(str(error)) from error
    try:
        counts = collections.Counter(_planned_devices(model))
        where = ", ".join(f"{count} on the {name}" for name, count in counts.most_common())
        job.note(f"With compute_units {compute_units}, Core ML placed the ops so: {where}.")
    except Exception as error:
        # Compute plans came with macOS 14.4, and the model runs without one.
        job.note(
            f"Core ML did not say which of compute_units {compute_units} ran: {describe(error)}"
        )
    return dataclasses.replace(converted, model=model)


def _planned_devices(model: Any) -> list[str]:
    from coremltools.models.compute_plan import MLComputePlan

    plan = MLComputePlan.load_from_path(model.get_compiled_model_path(), model.compute_unit)
    if program := plan.model_structure.program:
        ops = program.functions["main"].block.operations
        usages = map(plan.get_compute_device_usage_for_mlprogram_operation, ops)
    else:
        layers = plan.model_structure.neuralnetwork.layers
        usages = map(plan.get_compute_device_usage_for_neuralnetwork_layer, layers)
    # A constant has no device.
    return [_DEVICES[type(one.preferred_compute_device).__name__] for one in usages if one]
