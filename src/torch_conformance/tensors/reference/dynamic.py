"""Dynamic shapes: which dimensions vary, and inputs of other sizes."""

import inspect
from collections.abc import Callable, Mapping, Sequence

import torch

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.flattening import input_tensors, tensors_in
from torch_conformance.core.errors import InvalidModel, unknown_name

Dimensions = Sequence[Mapping[int, str]]


def dynamic_dimensions(case: Case) -> Dimensions:
    """For each flat input, its dynamic dimensions. The batch, where the model declares none."""
    first = case.inputs[0]
    tensors = input_tensors(first)
    if not case.dynamic:
        batch = next((tensor.shape[:1] for tensor in tensors if tensor.ndim), None)
        return [{0: "batch"} if tensor.shape[:1] == batch else {} for tensor in tensors]
    parameters = list(inspect.signature(case.module.forward).parameters)
    names = [parameters[min(index, len(parameters) - 1)] for index in range(len(first.args))]
    arguments = [*zip(names, first.args, strict=True), *first.kwargs.items()]
    for name in case.dynamic.keys() - {name for name, _ in arguments}:
        raise InvalidModel(f"Case.dynamic: {unknown_name('input', name, dict(arguments))}")
    return [
        {range(tensor.ndim)[axis]: label for axis, label in case.dynamic.get(name, {}).items()}
        for name, value in arguments
        for tensor in tensors_in(value)
    ]


def resized(
    tensors: Sequence[torch.Tensor], dimensions: Dimensions, new_size: Callable[[int], int]
) -> list[torch.Tensor]:
    """Cut or repeat the inputs along their dynamic dimensions."""
    result = []
    for tensor, axes in zip(tensors, dimensions, strict=True):
        for axis in axes:
            size = tensor.shape[axis]
            rows = torch.arange(new_size(size), device=tensor.device) % size
            tensor = tensor.index_select(axis, rows)
        result.append(tensor)
    return result


#: Exporters take a size of 1 for a constant, so neither the example nor these use it.
OTHER_SIZES: tuple[Callable[[int], int], ...] = (
    lambda size: size + 1,
    lambda size: size // 2 if size >= 4 else 2 * size + 1,
)
