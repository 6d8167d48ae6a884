"""A Core ML model's named inputs and outputs as a `Runner`, for the framework and the emulator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray

from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.backends.coreml.runtime import Features
from torch_conformance.contracts.arrays import runner_of
from torch_conformance.contracts.backend import Runner
from torch_conformance.core.errors import StageFailure

Predict: TypeAlias = Callable[[dict[str, NDArray[Any]]], Mapping[str, NDArray[Any]]]


def runner(converted: Converted, predict: Predict) -> Runner:
    call = runner_of(checking_shapes(converted.model._spec.description, predict))

    def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        outputs = call(inputs)
        for index, rank in enumerate(converted.output_ranks[: len(outputs)]):
            if rank == 0 and outputs[index].shape == (1,):
                outputs[index] = outputs[index][0]
        return outputs

    return run


def checking_shapes(description: Any, predict: Predict) -> Features:
    """The emulator would take any shape. Core ML takes only those that the model declares."""

    def checked(inputs: dict[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        for feature in description.input:
            _check_shape(feature, list(inputs[feature.name].shape))
        return predict(inputs)

    return Features(description, checked)


def _check_shape(feature: Any, shape: list[int]) -> None:
    array = feature.type.multiArrayType
    if any(list(one.shape) == shape for one in array.enumeratedShapes.shapes):
        return
    bounds = [(size.lowerBound, size.upperBound) for size in array.shapeRange.sizeRanges]
    bounds = bounds or [(size, size) for size in array.shape]
    if len(bounds) != len(shape) or any(
        size < lower or 0 <= upper < size  # A negative upper bound is none.
        for size, (lower, upper) in zip(shape, bounds, strict=True)
    ):
        allowed = ", ".join(str(low) if low == high else f"{low}..{high}" for low, high in bounds)
        raise StageFailure(
            f"input {feature.name} has shape {shape}, and the model takes [{allowed}]"
        )
