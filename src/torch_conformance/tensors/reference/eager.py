"""Running the unchanged model in eager PyTorch."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import (
    PLAIN_VALUES,
    input_tensors,
    leaves,
    map_tensors,
    numbers_as_tensors,
    path_name,
    with_input_tensors,
)
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.reference.state import Snapshot

Tensors = Sequence[torch.Tensor]


def fresh(tensors: Tensors) -> list[torch.Tensor]:
    """Copies, because a model may write to its inputs, and an exporter merges aliased ones."""
    copies = (tensor.detach().clone() for tensor in tensors)
    return [copy.contiguous() if copy.layout == torch.strided else copy for copy in copies]


class Eager:
    def __init__(self, module: torch.nn.Module, template: Inputs) -> None:
        self.module = module
        self.template = template
        if any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
            self._call(input_tensors(template))
        self.snapshot = Snapshot(module)
        #: Whether any call so far has changed the module's state.
        self.stateful = False

    def once(self, tensors: Tensors) -> Any:
        return self.sequence([tensors])[0]

    def sequence(self, calls: Sequence[Tensors]) -> list[Any]:
        """Make these calls one after another, and leave the module as it was."""
        try:
            outputs = [self._call(tensors) for tensors in calls]
            self.stateful = self.stateful or self.snapshot.changed()
        finally:
            self.snapshot.restore()
        return outputs

    def at_float32(self, calls: Sequence[Tensors], precision: str) -> list[Any]:
        """The same rounded weights and inputs, computed without the reduced precision's loss."""
        wide = [[one.float() if one.is_floating_point() else one for one in call] for call in calls]
        try:
            return Eager(self.module.float(), self.template).sequence(wide)
        finally:
            # Widening lost nothing, so this gives back the very same weights.
            self.module.to(getattr(torch, precision))
            self.snapshot.restore()

    def _call(self, tensors: Tensors) -> Any:
        inputs = with_input_tensors(self.template, fresh(tensors))
        with torch.no_grad(), without_attention_fast_path():
            outputs = numbers_as_tensors(self.module(*inputs.args, **inputs.kwargs))
        for path, leaf in leaves(outputs):
            if not isinstance(leaf, (torch.Tensor, *PLAIN_VALUES)):
                raise InvalidModel(
                    f"{path_name(path)} is a {type(leaf).__name__}, which cannot be compared: "
                    "return tensors, in tuples, lists, dicts or dataclasses"
                )
        # An output may be a view of a buffer, which the next call overwrites.
        return map_tensors(lambda tensor: tensor.detach().clone(), outputs)


@contextlib.contextmanager
def without_attention_fast_path() -> Iterator[None]:
    """no_grad alone switches nn.TransformerEncoder to a path that zeroes padded positions."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)
