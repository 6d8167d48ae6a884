"""Tensors as a Core ML model's named inputs and outputs, for the framework and the emulator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.contracts.backend import Runner
from torch_conformance.core.errors import StageFailure

Predict: TypeAlias = Callable[[dict[str, NDArray[Any]]], Mapping[str, NDArray[Any]]]


def runner(converted: Converted, predict: Predict) -> Runner:
    description = converted.model._spec.description

    def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        pairs = zip(description.input, inputs, strict=True)
        results = predict({feature.name: _to_input(feature, tensor) for feature, tensor in pairs})
        outputs = [_to_output(feature, results[feature.name]) for feature in description.output]
        for index, rank in enumerate(converted.output_ranks[: len(outputs)]):
            if rank == 0 and outputs[index].shape == (1,):
                outputs[index] = outputs[index][0]
        return outputs

    return run


def _dtype(feature: Any) -> np.dtype[Any]:
    array = feature.type.multiArrayType
    return np.dtype(array.ArrayDataType.Name(array.dataType).lower())


def _to_input(feature: Any, tensor: torch.Tensor) -> NDArray[Any]:
    values: NDArray[Any] = np.atleast_1d(tensor.detach().numpy())
    array = feature.type.multiArrayType
    bounds = [(size.lowerBound, size.upperBound) for size in array.shapeRange.sizeRanges]
    bounds = bounds or [(size, size) for size in array.shape]
    if len(bounds) != values.ndim or any(
        size < lower or 0 <= upper < size  # A negative upper bound is none.
        for size, (lower, upper) in zip(values.shape, bounds, strict=True)
    ):
        allowed = ", ".join(str(low) if low == high else f"{low}..{high}" for low, high in bounds)
        raise StageFailure(
            f"input {feature.name} has shape {list(values.shape)}, and the model takes [{allowed}]"
        )
    return values.astype(_dtype(feature))


def _to_output(feature: Any, values: NDArray[Any]) -> torch.Tensor:
    # The declared type is what an app gets: float32 for all that a NeuralNetwork returns.
    # Python's `predict` widens float16, which this undoes.
    return torch.from_numpy(np.array(values, dtype=_dtype(feature), ndmin=1))
