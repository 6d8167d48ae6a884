"""Running the unchanged model in eager PyTorch."""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import (
    PLAIN_VALUES,
    Path,
    input_tensors,
    leaves,
    map_tensors,
    numbers_as_tensors,
    path_name,
    tensors_in,
    with_input_tensors,
)
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import peak, same
from torch_conformance.tensors.reference.half_products import fast_half_products, rounding_products
from torch_conformance.tensors.reference.observation import (
    REDUCED,
    Handler,
    Observation,
    intercepting,
)
from torch_conformance.tensors.reference.state import Snapshot

Tensors = Sequence[torch.Tensor]
logger = logging.getLogger(__name__)


def fresh(tensors: Tensors) -> list[torch.Tensor]:
    """Copies, because a model may write to its inputs, and an exporter merges aliased ones."""
    copies = (tensor.detach().clone() for tensor in tensors)
    return [copy.contiguous() if copy.layout == torch.strided else copy for copy in copies]


def laid_out(tensors: Tensors, layouts: Mapping[int, Sequence[int]]) -> list[torch.Tensor]:
    """As `fresh`, but with `Call.layouts`."""
    copies = fresh(tensors)
    for at, order in layouts.items():
        back = sorted(range(len(order)), key=order.__getitem__)
        copies[at] = copies[at].permute(*order).contiguous().permute(*back)
    return copies


class Eager:
    """Calls a module with flat inputs, and leaves it as it was."""

    def __init__(self, module: torch.nn.Module, template: Inputs) -> None:
        self.module = module
        self.template = template
        self.example = input_tensors(template)
        if any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
            self.call(Call("", self.example, None))
        self.snapshot = Snapshot(module)
        #: Whether any call so far has changed the module's state.
        self.stateful = False
        #: Calls with floats of another size or sign than the example's, which round differently.
        self.other_scales: Sequence[Call] = ()
        #: The type of the file's products, if it has mixed precision.
        self.product_type: torch.dtype | None = None
        #: Whether any has written to it at all, if only the values that were there.
        self.touched = False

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
        except BaseException:
            self.snapshot.restore()
            raise
        changed, touched = self.snapshot.restore()
        self.stateful, self.touched = self.stateful or changed, self.touched or touched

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
        tensors = laid_out(call.inputs, call.layouts)
        outputs = self._forward(tensors, handler)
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

    def followed(
        self, call: Call, handler: Handler, mark: Callable[[torch.Tensor, int], None]
    ) -> list[torch.Tensor]:
        """The very tensors that a call returns, and its inputs, each of which is marked first."""
        tensors = fresh(call.inputs)
        for at, tensor in enumerate(tensors):
            mark(tensor, at)
        return [*tensors_in(self._forward(tensors, handler)), *tensors]

    def _forward(self, tensors: Tensors, handler: Handler | None) -> Any:
        inputs = with_input_tensors(self.template, tensors)
        watching = intercepting(handler) if handler else contextlib.nullcontext()
        with (
            torch.no_grad(),
            without_attention_fast_path(),
            fast_half_products(self.module),
            watching,
        ):
            returned = self.module(*inputs.args, **inputs.kwargs)
        return numbers_as_tensors(returned)

    @functools.cached_property
    def observation(self) -> Observation | None:
        """Of a call with the template's inputs. None for a model that cannot be watched."""
        seen = Observation()
        try:
            self.replay([Call("", self.example, None)], seen)
        except Exception:
            logger.exception("The ops of a call cannot be watched")
            return None
        return seen

    @functools.cached_property
    def rounding(self) -> dict[Path, float]:
        """The most that rounding moves each output, on the example and `other_scales`."""
        calls = [*self.replay([Call("", self.example, None)]), *self.other_scales]
        losses: dict[Path, float] = {}
        for found in self.rounding_in(calls):
            losses |= {path: max(loss, losses.get(path, 0.0)) for path, loss in found.items()}
        return losses

    def rounding_in(self, calls: Sequence[Call]) -> Iterator[dict[Path, float]]:
        """For each call, against float64 or else with the products of mixed precision."""
        narrow = self.product_type and rounding_products(self.product_type)
        others = self.replay(calls, narrow) if narrow else self.in_float64(calls)
        for plain, other in zip(calls, others, strict=False):
            pairs = zip(leaves(plain.expected), leaves(other.expected), strict=False)
            yield {
                path: peak(moved - own)
                for (path, own), (_, moved) in pairs
                if torch.is_tensor(own) and own.is_floating_point() and own.shape == moved.shape
            }

    def in_float32(self, calls: Sequence[Call]) -> list[Call]:
        """The same rounded weights and inputs, computed without a reduced precision's loss."""
        return self._widened(calls, REDUCED, torch.float32)

    def in_float64(self, calls: Sequence[Call]) -> list[Call]:
        return self._widened(calls, (*REDUCED, torch.float32), torch.float64)

    def _widened(
        self, calls: Sequence[Call], narrow: Sequence[torch.dtype], wide: torch.dtype
    ) -> list[Call]:
        """Empty if the model cannot compute in the wide type."""

        def widen(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(wide) if tensor.dtype in narrow else tensor

        def undo_casts(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if kwargs.get("dtype") in narrow:
                kwargs = kwargs | {"dtype": wide}
            if not op.is_view and not op._schema.is_mutable:
                args = tuple(_each_tensor(widen, one) for one in args)
                kwargs = {name: _each_tensor(widen, one) for name, one in kwargs.items()}
            return op(*args, **kwargs)

        if not calls:
            return []
        # A handler widens each weight as it is used, where a wide copy of all might not fit.
        held = [*self.module.buffers()]
        whole = wide is torch.float32 or not self.observation
        # A convolution checks the type of its bias before a handler sees it.
        held += [one for one in self.module.parameters() if whole or one.ndim < 2]
        narrowed = [(tensor, tensor.data) for tensor in held if tensor.dtype in narrow]
        wanted = [replace(call, inputs=list(map(widen, call.inputs))) for call in calls]
        try:
            for tensor, data in narrowed:
                tensor.data = data.to(wide)
            handler = undo_casts if self.observation else None
            return Eager(self.module, self.template).replay(wanted, handler)
        except Exception as error:
            logger.info("The model does not compute in %s: %s", wide, describe(error))
            return []
        finally:
            for tensor, data in narrowed:
                tensor.data = data


def _each_tensor(function: Callable[[torch.Tensor], torch.Tensor], argument: Any) -> Any:
    if isinstance(argument, list):
        return [_each_tensor(function, one) for one in argument]
    return function(argument) if isinstance(argument, torch.Tensor) else argument


@contextlib.contextmanager
def without_attention_fast_path() -> Iterator[None]:
    """no_grad alone switches nn.TransformerEncoder to a path that zeroes padded positions."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)
