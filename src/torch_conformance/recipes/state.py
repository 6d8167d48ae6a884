"""State as inputs and outputs, for routes that lose a write to a buffer or to an input."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torch_conformance.contracts.flattening import tensors_in, with_tensors
from torch_conformance.recipes.python_code.known_values import Slot, held_tensors
from torch_conformance.tensors.comparison.tensors import same
from torch_conformance.tensors.reference.state import Snapshot


class ExplicitState(nn.Module):
    """Called with `state=`, it returns `((outputs, written inputs), new state)`."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self._slots: list[Slot] = []
        self._written: list[int] = []

    def initial_state(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """Call this once, first. It calls the model to see what that writes to."""
        held, inputs = held_tensors(self.model, parameters=False), tensors_in((args, kwargs))
        inputs = [one.clone() for one in inputs]
        earlier = {id(one): (one._version, one.clone()) for one in (*held.values(), *inputs)}

        def was_written(one: Tensor) -> bool:
            # Batch norm's statistics, and what is written through `.data`, keep their version.
            version, values = earlier[id(one)]
            return one._version != version or not same(one, values)

        args, kwargs = with_tensors((args, kwargs), inputs)
        before = Snapshot(self.model)
        with torch.no_grad():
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
