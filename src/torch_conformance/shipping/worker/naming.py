"""The model's own names for its flat inputs and outputs."""

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import leaves
from torch_conformance.contracts.shipping import Names, identifier


@dataclass(frozen=True)
class Interface:
    """How a model is called."""

    names: Names
    #: `names.inputs` in the order of forward's parameters, which keywords need not follow.
    declared: list[str]
    #: By parameter, how its argument is made of the flat inputs. Scripts get it in `settings`.
    arguments: dict[str, Any]


def interface_of(module: torch.nn.Module, subject: Subject) -> Interface:
    """`module` is the model before any recipe, which may have wrapped its forward."""
    signature = subject.signature
    taken: set[str] = set()
    parameters = inspect.signature(module.forward).parameters
    arguments = _by_parameter(parameters, signature.inputs)
    names = _input_names(arguments, taken)
    declared = [key for key in parameters if key in names]
    declared += [key for key in names if key not in parameters]
    outputs = _output_paths(signature.outputs)
    if hasattr(subject.module, "initial_state") and not hasattr(module, "initial_state"):
        # A recipe has made the model's state an input, and returns it after the outputs.
        own, state = signature.outputs
        outputs = [*_output_paths(own), *_paths(state, ("new_state",))]
    return Interface(
        Names(
            [name for key in names for name in names[key]],
            [_unique(path, taken) for path in outputs],
        ),
        [name for key in declared for name in names[key]],
        {key: _layout(value, iter(names[key])) for key, value in arguments.items()},
    )


def input_names(module: torch.nn.Module, inputs: Inputs) -> list[str]:
    arguments = _by_parameter(inspect.signature(module.forward).parameters, inputs)
    return [name for own in _input_names(arguments, set()).values() for name in own]


def _input_names(arguments: Mapping[str, Any], taken: set[str]) -> dict[str, list[str]]:
    return {
        key: [_unique(path, taken) for path in _paths(value, (key,))]
        for key, value in arguments.items()
    }


def _unique(path: tuple[Any, ...], taken: set[str]) -> str:
    name = re.sub(r"[^\w.]", "_", ".".join(map(str, path)))
    while identifier(name) in taken:
        name += "_out"
    taken.add(identifier(name))
    return name


def _by_parameter(parameters: Mapping[str, inspect.Parameter], inputs: Inputs) -> dict[str, Any]:
    named = [one.name for one in parameters.values() if one.kind <= one.POSITIONAL_OR_KEYWORD]
    keys = [named[at] if at < len(named) else f"input_{at}" for at in range(len(inputs.args))]
    return dict(zip(keys, inputs.args, strict=True)) | inputs.kwargs


def _paths(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """As `leaves`, for tensors only, and with the fields of named tuples."""
    if isinstance(tree, tuple | list):
        fields = getattr(tree, "__match_args__", None) or range(len(tree))
        tree = dict(zip(fields, tree, strict=True))
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            yield from _paths(value, (*path, key))
    else:
        yield from ((*path, *rest) for rest, leaf in leaves(tree) if torch.is_tensor(leaf))


def _output_paths(outputs: Any) -> list[tuple[Any, ...]]:
    while type(outputs) in (list, tuple) and len(outputs) == 1:
        outputs = outputs[0]
    return [
        (f"output_{path[0]}", *path[1:]) if isinstance(path[0], int) else path
        for path in (one or ("output",) for one in _paths(outputs))
    ]


def _layout(value: Any, names: Iterator[str]) -> dict[str, Any]:
    if isinstance(value, torch.Tensor):
        return {"tensor": next(names)}
    if isinstance(value, Mapping):
        return {"dict": {str(key): _layout(item, names) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [_layout(item, names) for item in value]}
    if isinstance(value, bool | int | float | str | None):
        return {"value": value}
    return {"dict": {str(path[-1]): {"tensor": next(names)} for path in _paths(value)}}
