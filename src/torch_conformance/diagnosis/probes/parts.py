"""What a probe sends down a route: some ops of a graph, with the values that they get."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, fx

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import Signature
from torch_conformance.core.messages import describe
from torch_conformance.graph.cutting import Subgraph, cut
from torch_conformance.graph.flat import PORTABLE_RANK, Graph, OpSummary, tensors_of
from torch_conformance.tensors.comparison.call import Call

#: A shape as runs of fixed sizes, and None for each dynamic one. None for a shape that stays.
_Runs = list[tuple[int, ...] | None] | None


class CannotCut(Exception):
    """Eager PyTorch cannot run the graph as far as a part, or its ops make no model."""


@dataclass(eq=False)
class Program:
    """A graph with a few of its calls. A part of it is exported with the first."""

    graph: Graph
    calls: Sequence[Call]
    #: Whether recipes will change its parts, whose ends must then not be what a backend refuses.
    is_rewritten: bool = False

    @functools.cached_property
    def summaries(self) -> dict[fx.Node, OpSummary]:
        return self.graph.summaries(self.calls[0].inputs)


@dataclass(frozen=True)
class Part:
    """Some ops of a program: side by side, or connected as they are there."""

    program: Program
    nodes: tuple[fx.Node, ...]
    connected: bool = False

    @functools.cached_property
    def subgraph(self) -> Subgraph:
        try:
            return cut(self.program.graph, self.nodes, self.program.calls, connected=self.connected)
        except Exception as error:
            raise CannotCut(describe(error)) from error

    @functools.cached_property
    def model(self) -> "PartModel":
        return PartModel(self.subgraph, portable=self.program.is_rewritten)

    def independent(self) -> list[Self]:
        """The parts of it that fail or pass each for itself."""
        alone = not self.connected and len(self.nodes) > 1
        return [replace(self, nodes=(node,)) for node in self.nodes] if alone else [self]

    def fingerprint(self, *, with_values: bool) -> str:
        """Without the values, it is the same in any model that has these ops."""
        text = [self.program.summaries[node].signature for node in self.nodes]
        text += [self.subgraph.module.code] if self.connected else []
        digest = hashlib.sha256(repr((text, self.program.is_rewritten)).encode())
        if with_values:
            module = self.subgraph.module
            digest.update(bytes(2 * one.given + one.extreme for one in self.subgraph.origins))
            held = [getattr(module, one.target) for one in module.graph.find_nodes(op="get_attr")]
            for x in tensors_of([self.subgraph.calls, held]):
                flat = x.detach().cpu().to_dense().resolve_conj().flatten().contiguous()
                digest.update(flat.view(torch.uint8).numpy().data)
        return digest.hexdigest()


class PartModel(torch.nn.Module):
    """An ordinary module around a cut: exporters treat a GraphModule at the top specially."""

    def __init__(self, part: Subgraph, *, portable: bool = False) -> None:
        """With `portable`, a tensor of a high rank enters and leaves as flat as it can be."""
        super().__init__()
        self.part, self._portable = part.module, portable
        self._runs = [
            _runs(x.shape, axes) if self._is_flattened(x) else None
            for x, axes in zip(part.calls[0], part.dynamic, strict=True)
        ]
        # Behind a function, or an exporter would take the calls for the module's own tensors.
        self._subgraph: Callable[[], Subgraph] = lambda: part
        self.eval()
        if portable:
            # A rewrite may have put in an op that has no derivative, which an export would ask for.
            self.requires_grad_(False)

    def calls(self) -> list[Call]:
        """With its own inputs, and no results yet."""
        part, calls = self._subgraph(), []
        for tensors, origin in zip(part.calls, part.origins, strict=True):
            inputs = list(map(_merged, tensors, self._runs))
            calls.append(Call("", inputs, None, given=origin.given, extreme=origin.extreme))
        return calls

    def subject(self) -> Subject:
        part, first = self._subgraph(), self.calls()[0].inputs
        signature = Signature(Inputs(*first), None)
        dynamic = list(map(_merged_axes, part.dynamic, self._runs))
        return Subject(self, signature, first, dynamic, part.ranges, values=part.values)

    def forward(self, *tensors: Tensor) -> Any:
        outputs = self.part(*map(_split, tensors, self._runs))
        return tuple(x.flatten() if self._is_flattened(x) else x for x in outputs)

    def _is_flattened(self, tensor: Tensor) -> bool:
        return self._portable and tensor.dim() > PORTABLE_RANK


def _runs(shape: Sequence[int], axes: dict[int, str]) -> _Runs:
    runs = itertools.groupby(range(len(shape)), lambda axis: axis if axis in axes else None)
    return [tuple(shape[at] for at in run) if axis is None else None for axis, run in runs]


def _merged(x: Tensor, runs: _Runs) -> Tensor:
    for at, run in enumerate(runs or ()):
        x = x.flatten(at, at + len(run) - 1) if run else x
    return x


def _merged_axes(axes: dict[int, str], runs: _Runs) -> dict[int, str]:
    places = (at for at, run in enumerate(runs or ()) if run is None)
    return dict(zip(places, (axes[axis] for axis in sorted(axes)), strict=True)) if runs else axes


def _split(x: Tensor, runs: _Runs) -> Tensor:
    sizes = [size for at, run in enumerate(runs or ()) for size in run or [x.shape[at]]]
    return x.reshape(sizes) if runs else x
