"""One call of an op, and the module that holds several side by side."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from torch_conformance.contracts.flattening import numbers_as_tensors
from torch_conformance.core.torch_private import pytree
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import dtype_name

Tensors = Sequence[torch.Tensor]


@dataclass(frozen=True, eq=False)
class Constant:
    """A tensor argument that is no input of the graph, as a weight is none."""

    value: torch.Tensor


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    function: Callable[..., Any]
    #: Their tensors are the inputs of the graph.
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    #: The positions of the inputs whose values may be replaced. The others are indices or masks.
    data: Sequence[int] = ()
    #: Whether the other outputs are workspace for the backward pass, or left open by PyTorch.
    first_output_only: bool = False
    #: What eager PyTorch computes, on values for which its result is the only right one.
    calls: Sequence[Call] = ()
    #: For each input, its dynamic axes and their names.
    axes: Sequence[Mapping[int, str]] = ()

    @functools.cached_property
    def _flat(self) -> tuple[list[Any], Any]:
        return pytree.tree_flatten((self.args, dict(self.kwargs)))

    @property
    def leaves(self) -> list[Any]:
        return self._flat[0]

    @functools.cached_property
    def tensors(self) -> list[torch.Tensor]:
        return [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]

    @property
    def is_empty(self) -> bool:
        return not all(one.numel() for one in (*self.tensors, *self.calls[0].expected))

    def __call__(self, tensors: Tensors) -> tuple[torch.Tensor, ...]:
        supply = iter(tensors)
        leaves = [
            next(supply) if isinstance(leaf, torch.Tensor) else _plain(leaf) for leaf in self.leaves
        ]
        args, kwargs = pytree.tree_unflatten(leaves, self._flat[1])
        returned = numbers_as_tensors(pytree.tree_leaves(self.function(*args, **kwargs)))
        outputs = tuple(one for one in returned if isinstance(one, torch.Tensor))
        return outputs[:1] if self.first_output_only else outputs

    def with_tensors(self, tensors: Tensors) -> "Sample":
        supply = iter(tensors)
        args, kwargs = pytree.tree_map_only(
            torch.Tensor, lambda _: next(supply), (self.args, dict(self.kwargs))
        )
        return replace(self, args=args, kwargs=kwargs)

    @functools.cached_property
    def in_float64(self) -> "Sample":
        """With its weights and constants widened."""

        def widen(leaf: Any) -> Any:
            if isinstance(leaf, Constant) and leaf.value.is_floating_point():
                return Constant(leaf.value.double())
            return torch.float64 if leaf is torch.float32 or leaf is torch.float16 else leaf

        args, kwargs = pytree.tree_map(widen, (self.args, dict(self.kwargs)))
        function = self.function
        if isinstance(function, torch.nn.Module):
            function = copy.deepcopy(function).double()
        return replace(self, function=function, args=args, kwargs=kwargs)

    def __str__(self) -> str:
        name = self.name
        if isinstance(self.function, torch.nn.Module):
            name += f"({self.function.extra_repr()})"
        words = [*map(_text, self.args), *(f"{k}={_text(v)}" for k, v in self.kwargs.items())]
        return f"{name}({', '.join(words)})"


def _plain(leaf: Any) -> Any:
    return leaf.value if isinstance(leaf, Constant) else leaf


def _text(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{dtype_name(value)}{list(value.shape)}".replace(" ", "")
    if isinstance(value, Constant):
        return f"constant {_text(value.value)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    # The text of a function holds its address.
    return getattr(value, "__name__", None) or " ".join(repr(value).split())


class Alone(torch.nn.Module):
    """One sample, whose inputs go by position."""

    def __init__(self, sample: Sample) -> None:
        super().__init__()
        self.sample = sample
        self.layer = sample.function if isinstance(sample.function, torch.nn.Module) else None

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.sample(tensors)


class SideBySide(torch.nn.Module):
    """Each sample has inputs and outputs of its own."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        super().__init__()
        self.samples = samples
        functions = (one.function for one in samples)
        self.layers = torch.nn.ModuleList(x for x in functions if isinstance(x, torch.nn.Module))
        self.eval()

    def forward(self, **tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        supply = iter(tensors.values())
        return tuple(
            output for one in self.samples for output in one([next(supply) for _ in one.tensors])
        )

    def inputs(self, calls: Sequence[Call]) -> dict[str, torch.Tensor]:
        """For a call of each sample. Some tools take no graph without an input."""
        tensors = [one for call in calls for one in call.inputs] or [torch.zeros(2)]
        return {f"x{at}": one for at, one in enumerate(tensors)}

    @property
    def axes(self) -> list[dict[int, str]]:
        return [
            {axis: f"{name}_{at}" for axis, name in axes.items()}
            for at, one in enumerate(self.samples)
            for axes in one.axes or [{}] * len(one.tensors)
        ]
