"""The input sets that a model gives, as calls."""

import collections
from collections.abc import Sequence
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs, Previous
from torch_conformance.contracts.flattening import (
    input_tensors,
    leaves,
    named_arguments,
    path_name,
)
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager, fresh


def given_calls(eager: Eager, sets: Sequence[Inputs], domain: Domain | None = None) -> list[Call]:
    """In sequence, since a set may take the outputs of the one before it.

    With a `domain`, these are the sets of other sizes.
    """
    calls: list[Call] = []
    names = input_names(eager)
    with eager.restoring():
        for number, given in enumerate(sets, start=1):
            label = f"{'resized' if domain else 'input'} set {number}"
            inputs = keywords_in_order(given, eager.template)
            tensors, fed = _resolved(inputs, calls[-1].expected if calls else None, label)
            check_structure(inputs, tensors, eager.template, label)
            if domain:
                domain.check(tensors, label, names)
                label = f"{label}, {domain.label(tensors)}"
            elif not Domain().fits(tensors, input_tensors(eager.template)):
                raise InvalidModel(
                    f"{label} differs from the first in shape: other sizes go in Case.resized"
                )
            layouts = {at: one for at, one in _layouts(tensors).items() if at not in fed}
            call = Call(label, fresh(tensors), None, fed=fed, names=names, layouts=layouts)
            calls.append(eager.call(call))
    return calls


def _layouts(tensors: Sequence[torch.Tensor]) -> dict[int, Sequence[int]]:
    return {
        at: sorted(range(one.ndim), key=one.stride().__getitem__, reverse=True)
        for at, one in enumerate(tensors)
        if one.layout == torch.strided and not one.is_contiguous()
    }


def input_names(eager: Eager) -> list[str]:
    """`mask` or `cache[0].key`, for each flat input."""
    arguments = named_arguments(eager.module, eager.template)
    counts = collections.Counter(name for name, _ in arguments)
    return [
        path_name(path, name if counts[name] == 1 else f"{name}[{at}]")
        for at, (name, value) in enumerate(arguments)
        for path, leaf in leaves(value)
        if isinstance(leaf, torch.Tensor)
    ]


def _resolved(inputs: Inputs, before: Any, label: str) -> tuple[list[torch.Tensor], dict[int, int]]:
    """The flat inputs, and `Call.fed`."""
    outputs = [item for item in leaves(before) if isinstance(item[1], torch.Tensor)]
    tensors, fed = [], {}
    for _, leaf in leaves((inputs.args, inputs.kwargs)):
        if isinstance(leaf, torch.Tensor):
            tensors.append(leaf)
        elif isinstance(leaf, Previous):
            length = len(leaf.path)
            found = [at for at, (path, _) in enumerate(outputs) if path[:length] == leaf.path]
            if not found:
                names = ", ".join(path_name(path) for path, _ in outputs[:8])
                there = f"the set before it returns {names}" if names else "no set comes before it"
                raise InvalidModel(f"{label} has {leaf}, but {there}")
            for at in found:
                fed[len(tensors)] = at
                tensors.append(outputs[at][1])
    return tensors, fed


def check_structure(
    inputs: Inputs, tensors: Sequence[torch.Tensor], first: Inputs, label: str
) -> None:
    """An artifact has one signature, with every value that is no tensor built in."""
    own, wanted = (list(leaves((one.args, one.kwargs))) for one in (inputs, first))
    replaced = [path for path, leaf in own if isinstance(leaf, Previous)]

    def outline(found: list[tuple[Any, Any]]) -> list[Any]:
        return [
            (path, None if isinstance(leaf, torch.Tensor) else repr(leaf))
            for path, leaf in found
            if not any(path[: len(start)] == start for start in replaced)
        ]

    dtypes = [[tensor.dtype for tensor in one] for one in (tensors, input_tensors(first))]
    if outline(own) != outline(wanted) or dtypes[0] != dtypes[1]:
        raise InvalidModel(
            f"{label} differs from the first in structure, dtype or a value that is no tensor: "
            "only tensors' values and sizes may differ"
        )


def keywords_in_order(inputs: Inputs, first: Inputs) -> Inputs:
    """With the keywords in the first set's order, which is the order of the flat inputs."""
    ordered = {name: inputs.kwargs[name] for name in first.kwargs if name in inputs.kwargs}
    return Inputs(*inputs.args, **(ordered | inputs.kwargs))


def check_reachable(inputs: Inputs) -> None:
    """A tensor that flattening cannot see would be baked into the artifact as a constant."""

    def hides_tensors(value: Any, depth: int) -> bool:
        if isinstance(value, torch.Tensor | torch.nn.Module | type) or depth == 0:
            return False
        inside = [leaf for _, leaf in leaves(dict(getattr(value, "__dict__", {})))]
        return any(isinstance(x, torch.Tensor) or hides_tensors(x, depth - 1) for x in inside)

    for _, leaf in leaves((inputs.args, inputs.kwargs)):
        if hides_tensors(leaf, depth=3):
            raise InvalidModel(
                f"an input is a {type(leaf).__name__} with tensors inside, which no exporter takes "
                "as inputs: pass them in a tuple, list, dict or dataclass"
            )
