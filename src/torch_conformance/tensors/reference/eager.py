"""Running the unchanged model in eager PyTorch."""

import contextlib
import functools
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import (
    PLAIN_VALUES,
    input_tensors,
    leaves,
    map_tensors,
    numbers_as_tensors,
    path_name,
    tensors_in,
    with_input_tensors,
)
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import same
from torch_conformance.tensors.reference.observation import (
    REDUCED,
    Handler,
    Observation,
    intercepting,
)
from torch_conformance.tensors.reference.state import Snapshot

Tensors = Sequence[torch.Tensor]


def fresh(tensors: Tensors) -> list[torch.Tensor]:
    """Copies, because a model may write to its inputs, and an exporter merges aliased ones."""
    copies = (tensor.detach().clone() for tensor in tensors)
    return [copy.contiguous() if copy.layout == torch.strided else copy for copy in copies]


class Eager:
    """Calls a module with flat inputs, and leaves it as it was."""

    def __init__(self, module: torch.nn.Module, template: Inputs) -> None:
        self.module = module
        self.template = template
        if any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
            self.call(Call("", input_tensors(template), None))
        self.snapshot = Snapshot(module)
        #: Whether any call so far has changed the module's state.
        self.stateful = False

    def once(self, tensors: Tensors) -> Any:
        return self.sequence([tensors])[0]

    def sequence(self, calls: Sequence[Tensors]) -> list[Any]:
        """The outputs of these calls, made one after another."""
        return [call.expected for call in self.replay(Call("", one, None) for one in calls)]

    def replay(self, calls: Iterable[Call], handler: Handler | None = None) -> list[Call]:
        """The calls, made one after another, each with its results."""
        with self.restoring():
            return list(self.stream(calls, handler))

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        try:
            yield
            self.stateful = self.stateful or self.snapshot.changed()
        finally:
            self.snapshot.restore()

    def stream(self, calls: Iterable[Call], handler: Handler | None = None) -> Iterator[Call]:
        """As `replay`, one call at a time. It belongs inside `restoring`."""
        outputs: list[torch.Tensor] = []
        for call in calls:
            inputs = [
                outputs[call.fed[at]] if at in call.fed else one
                for at, one in enumerate(call.inputs)
            ]
            made = self.call(replace(call, inputs=inputs), handler)
            outputs = tensors_in(made.expected)
            yield made

    def call(self, call: Call, handler: Handler | None = None) -> Call:
        """One call, after which the module is not put back."""
        tensors = fresh(call.inputs)
        inputs = with_input_tensors(self.template, tensors)
        watching = intercepting(handler) if handler else contextlib.nullcontext()
        with torch.no_grad(), without_attention_fast_path(), watching:
            returned = self.module(*inputs.args, **inputs.kwargs)
        outputs = numbers_as_tensors(returned)
        for path, leaf in leaves(outputs):
            if not isinstance(leaf, (torch.Tensor, *PLAIN_VALUES)):
                raise InvalidModel(
                    f"{path_name(path)} is a {type(leaf).__name__}, which cannot be compared: "
                    "return tensors, in tuples, lists, dicts or dataclasses"
                )
        written = {
            at: after.detach().clone()
            for at, (after, before) in enumerate(zip(tensors, call.inputs, strict=True))
            if after.shape == before.shape and not same(after, before)
        }
        # An output may be a view of a buffer, which the next call overwrites.
        copies = map_tensors(lambda tensor: tensor.detach().clone(), outputs)
        return replace(call, expected=copies, written=written)

    @functools.cached_property
    def observation(self) -> Observation | None:
        """Of a call with the template's inputs. None for a model that cannot be watched."""
        seen = Observation()
        try:
            self.replay([Call("", input_tensors(self.template), None)], seen)
        except Exception:
            traceback.print_exc()
            return None
        return seen

    def in_float32(self, calls: Sequence[Call]) -> list[Call]:
        """The same rounded weights and inputs, computed without a reduced precision's loss."""
        held = (*self.module.parameters(), *self.module.buffers())
        reduced = [(tensor, tensor.data) for tensor in held if tensor.dtype in REDUCED]
        wide = [replace(call, inputs=list(map(_widened, call.inputs))) for call in calls]
        try:
            for tensor, data in reduced:
                tensor.data = data.float()
            handler = _in_float32 if self.observation else None
            return Eager(self.module, self.template).replay(wide, handler)
        finally:
            for tensor, data in reduced:
                tensor.data = data


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype in REDUCED else tensor


def _in_float32(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Undoes the model's own casts, autocast's among them."""
    if kwargs.get("dtype") in REDUCED:
        kwargs = kwargs | {"dtype": torch.float32}
    if not op.is_view and not op._schema.is_mutable:
        args, kwargs = pytree.tree_map_only(torch.Tensor, _widened, (args, kwargs))
    return op(*args, **kwargs)


@contextlib.contextmanager
def without_attention_fast_path() -> Iterator[None]:
    """no_grad alone switches nn.TransformerEncoder to a path that zeroes padded positions."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)
