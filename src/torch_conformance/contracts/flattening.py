"""The calling convention of every route: nested arguments and results as flat lists of tensors."""

import copy
import dataclasses
import functools
import inspect
import itertools
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torch_conformance.contracts.case import Inputs

Path = tuple[str | int, ...]
#: What may stand among the outputs without being compared.
PLAIN_VALUES = (type(None), str, torch.dtype, torch.device)
_NUMBER_DTYPES: list[tuple[Any, torch.dtype]] = [
    ((bool, torch.SymBool), torch.bool),
    ((int, torch.SymInt), torch.int64),
    ((float, torch.SymFloat), torch.float32),
]


def _children(
    tree: Any,
) -> tuple[Sequence[str | int], list[Any], Callable[[list[Any]], Any]] | None:
    """A container's keys and values, and how to make it again from values. None for a leaf."""
    if isinstance(tree, Mapping):
        keys = list(tree)
        return keys, [tree[key] for key in keys], lambda values: _remap(tree, keys, values)
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        # Most dataclasses in model files are not registered with torch's pytree.
        names = [field.name for field in dataclasses.fields(tree)]
        return names, [getattr(tree, name) for name in names], lambda new: _refill(tree, names, new)
    values, spec = pytree.tree_flatten(tree, is_leaf=lambda node: node is not tree)
    if spec.is_leaf():
        return None
    return range(len(values)), values, lambda new: pytree.tree_unflatten(new, spec)


def _remap(mapping: Mapping[Any, Any], keys: list[Any], values: list[Any]) -> Any:
    # A copy of any other kind of mapping may share its contents with the original.
    remade: Any = copy.copy(mapping) if isinstance(mapping, dict | UserDict) else {}
    for key, value in zip(keys, values, strict=True):
        remade[key] = value
    return remade


def _refill(instance: Any, names: list[str], values: list[Any]) -> Any:
    remade = copy.copy(instance)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(remade, name, value)
    return remade


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    children = _children(tree)
    if children is None:
        yield path, tree
        return
    for key, value in zip(children[0], children[1], strict=True):
        yield from leaves(value, (*path, key))


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves(tree) if isinstance(leaf, torch.Tensor)]


def tensor_paths(tree: Any) -> list[Path]:
    return [path for path, leaf in leaves(tree) if isinstance(leaf, torch.Tensor)]


def _map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    children = _children(tree)
    if children is None:
        return function(tree)
    return children[2]([_map_leaves(function, value) for value in children[1]])


def map_tensors(function: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    return _map_leaves(lambda x: function(x) if isinstance(x, torch.Tensor) else x, tree)


def numbers_as_tensors(outputs: Any) -> Any:
    """A number that a model returns is a result like any other, and must be compared."""

    def convert(leaf: Any) -> Any:
        for kinds, dtype in _NUMBER_DTYPES:
            if isinstance(leaf, kinds):
                return torch.scalar_tensor(leaf, dtype=dtype)
        return leaf

    return _map_leaves(convert, outputs)


def with_tensors(template: Any, tensors: Sequence[torch.Tensor]) -> Any:
    """`template` with its tensors replaced, in order."""
    supply = iter(tensors)
    return map_tensors(lambda _: next(supply), template)


def path_name(path: Path, root: str = "output") -> str:
    """`output[0].boxes` for the path `(0, "boxes")`."""
    return root + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)


def input_tensors(inputs: Inputs) -> list[torch.Tensor]:
    return tensors_in((inputs.args, inputs.kwargs))


def named_arguments(module: torch.nn.Module, inputs: Inputs) -> list[tuple[str, Any]]:
    """Each argument with its parameter's name in `forward`. Those of `*args` share one."""
    try:
        parameters = list(inspect.signature(module.forward).parameters)
    except ValueError:
        # A scripted forward has a schema in place of a signature.
        parameters = [one.name for one in module.forward.schema.arguments[1:]]  # type: ignore[attr-defined]
    names = itertools.chain(parameters, itertools.repeat((parameters or ["args"])[-1]))
    return [*zip(names, inputs.args, strict=False), *inputs.kwargs.items()]


def with_input_tensors(inputs: Inputs, tensors: Sequence[torch.Tensor]) -> Inputs:
    args, kwargs = with_tensors((inputs.args, inputs.kwargs), tensors)
    return Inputs(*args, **kwargs)


@dataclasses.dataclass(frozen=True)
class Signature:
    """One real call, kept for its structure."""

    inputs: Inputs
    outputs: Any


class Flattened(torch.nn.Module):
    """Module paths in an export of this start with `model.`."""

    def __init__(self, model: torch.nn.Module, signature: Signature, keep_none: bool) -> None:
        super().__init__()
        self.model = model
        # In a function, or exporters would take the example's tensors for the module's state.
        self.unflatten = functools.partial(with_input_tensors, signature.inputs)
        self.keep_none = keep_none

    def forward(self, *tensors: torch.Tensor) -> tuple[Any, ...]:
        inputs = self.unflatten(tensors)
        outputs = numbers_as_tensors(self.model(*inputs.args, **inputs.kwargs))
        if self.keep_none:
            return tuple(x for _, x in leaves(outputs) if isinstance(x, torch.Tensor | None))
        return tuple(tensors_in(outputs))
