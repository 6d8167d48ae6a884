"""Checks of the inputs, added to the start of a TorchScript module's forward."""

from typing import Any

import torch

from torch_conformance.backends.input_checks import size_checks, value_checks
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.shipping import Names, identifier


def add_checks(module: Any, artifact: Artifact, names: Names) -> None:
    """For each parameter that is a plain tensor, as all of a trace's are."""
    graph, (_, *parameters) = module.graph, module.forward.schema.arguments
    given = {
        identifier(parameter.name): value
        for parameter, value in zip(parameters, list(graph.inputs())[1:], strict=True)
        if str(parameter.type) == "Tensor"
    }
    found = enumerate(map(identifier, names.inputs))
    tensors = {position: given[name] for position, name in found if name in given}

    def call(function: Any, position: int, *arguments: Any) -> None:
        if position in tensors:
            values = [
                one if isinstance(one, torch.Value) else graph.insertConstant(one)
                for one in (tensors[position], *arguments)
            ]
            graph.insertGraph(torch.jit.script(function).graph, values)

    with graph.insert_point_guard(next(iter(graph.nodes()), graph.return_node())):
        for position, example in enumerate(artifact.inputs):
            message = f"{names.inputs[position]} must have {example.dim()} axes"
            call(_check_rank, position, example.dim(), message)
        for one in size_checks(artifact, names):
            if one.same_as and one.same_as[0] in tensors:
                other, axis = one.same_as
                call(_check_same, one.position, one.axis, tensors[other], axis, one.message)
            else:
                call(_check_size, one.position, one.axis, one.smallest, one.largest, one.message)
        for limits in value_checks(artifact, names):
            call(_check_values, limits.position, limits.least, limits.greatest, limits.message)


def _check_rank(x: torch.Tensor, rank: int, message: str) -> None:
    if x.dim() != rank:
        raise ValueError(message)


def _check_size(x: torch.Tensor, axis: int, smallest: int, largest: int, message: str) -> None:
    if x.size(axis) < smallest or x.size(axis) > largest:
        raise ValueError(message)


def _check_same(x: torch.Tensor, axis: int, y: torch.Tensor, its_axis: int, message: str) -> None:
    if x.size(axis) != y.size(its_axis):
        raise ValueError(message)


def _check_values(x: torch.Tensor, least: float, greatest: float, message: str) -> None:
    exact = x.double()
    if not bool(((exact >= least) & (exact <= greatest)).all()):
        raise ValueError(message)
