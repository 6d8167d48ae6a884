"""State as inputs and outputs, for routes that lose a write to a buffer or to an input."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torch_conformance.contracts.flattening import tensors_in, with_tensors
from torch_conformance.core.torch_private import DispatchMode, OpOverload
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms.tools import named, schema_arguments
from torch_conformance.recipes.python_code.known_values import Slot, held_tensors
from torch_conformance.tensors.comparison.tensors import same
from torch_conformance.tensors.reference.state import Snapshot


class _Writes(DispatchMode):
    """Notes the memory that ops write to, whether or not its values change."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.memory: list[torch.UntypedStorage] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(func, OpOverload):
            return func(*args, **(kwargs or {}))
        values = named(func, schema_arguments(func, args, kwargs or {}))
        names = [x.name for x in func._schema.arguments if x.alias_info and x.alias_info.is_write]
        # Batch norm's schema does not say that it updates its statistics.
        names += ["running_mean", "running_var"] if values.get("training") else []
        self.memory += [one.untyped_storage() for one in tensors_of(list(map(values.get, names)))]
        return func(*args, **(kwargs or {}))


class ExplicitState(nn.Module):
    """Called with `state=`, it returns `((outputs, written inputs), new state)`."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self._slots: list[Slot] = []
        self._written: list[int] = []
        self.output_checks = getattr(model, "output_checks", {})

    def initial_state(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """Call this once, first. It calls the model to see what that writes to."""
        held, inputs = held_tensors(self.model, parameters=False), tensors_in((args, kwargs))
        inputs = [one.clone() for one in inputs]
        earlier = {
            id(one): (one.untyped_storage(), one.clone()) for one in (*held.values(), *inputs)
        }

        def was_written(one: Tensor) -> bool:
            memory, values = earlier[id(one)]
            is_touched = one.untyped_storage() is not memory or any(
                memory is x for x in writes.memory
            )
            # No op is seen where numpy writes.
            return is_touched or not same(one, values)

        args, kwargs = with_tensors((args, kwargs), inputs)
        before = Snapshot(self.model)
        with torch.no_grad(), _Writes() as writes:
            self.model(*args, **kwargs)
        slots = [
            slot for slot, one in held.items() if getattr(*slot) is not one or was_written(one)
        ]
        before.restore()
        self._slots[:] = slots
        self._written[:] = [at for at, one in enumerate(inputs) if was_written(one)]
        return tuple(held[slot].detach().clone() for slot in slots)

    def forward(self, *args: Any, state: Sequence[Tensor], **kwargs: Any) -> Any:
        inputs = tensors_in((args, kwargs))
        inputs = [one.clone() if at in self._written else one for at, one in enumerate(inputs)]
        args, kwargs = with_tensors((args, kwargs), inputs)
        with contextlib.ExitStack() as stack:
            for slot, value in zip(self._slots, state, strict=True):
                stack.enter_context(_holding(*slot, value.clone()))
            outputs = self.model(*args, **kwargs)
            new_state = tuple(getattr(*slot) for slot in self._slots)
        return (outputs, tuple(inputs[at] for at in self._written)), new_state

    def restore_outputs(self, outputs: Any) -> Any:
        return getattr(self.model, "restore_outputs", lambda own: own)(outputs[0])


@contextlib.contextmanager
def _holding(module: nn.Module, name: str, value: Tensor) -> Iterator[None]:
    """As a plain attribute: torch.export takes an assignment to a buffer for a write to it."""
    own = vars(module)
    buffers, before = module._buffers, own.get(name)
    own["_buffers"] = {key: one for key, one in buffers.items() if key != name}
    own[name] = value
    try:
        yield
    finally:
        own["_buffers"], own[name] = buffers, before
        if name in buffers:
            del own[name]


def explicit_state(module: nn.Module) -> ExplicitState:
    """Pass each buffer that the model changes in and out, and return each input that it writes."""
    return ExplicitState(module).eval()
