"""The contract of a backend."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias, runtime_checkable

from torch_conformance.contracts.abilities import Explaining, Quantizing, Shipping
from torch_conformance.contracts.tolerance import Numerics

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job
    from torch_conformance.core.vocabulary import Stage

#: One call: the flat input tensors in, on the cell's device; the flat output tensors out.
#: Where the runtime keeps a write to an input, the runner makes it in the tensor that it was given.
Runner: TypeAlias = Callable[[Sequence["torch.Tensor"]], Sequence["torch.Tensor"]]


@runtime_checkable
class SelfTimed(Protocol):
    """A runner that calls another process may know the time of the model alone."""

    last_call_seconds: float


class Backend(Quantizing, Shipping, Explaining, ABC):
    """`convert`, `compile` and `load` are the stages. Each gets what the one before returned.

    Any exception fails that stage; `StageFailure` words the message itself. `Unavailable` and
    `CannotExecute` end the cell without failing it. A new instance serves each cell.
    """

    #: The kinds of artifact it takes.
    takes: ClassVar[frozenset[str]]
    devices: ClassVar[tuple[str, ...]] = ("cpu",)
    #: Whether every write to a buffer lasts until the next call. Otherwise the calls must show it.
    keeps_state: ClassVar[bool] = False

    def convert(self, artifact: Artifact, job: Job) -> Any:
        """Translate to the backend's own IR. Recipes at the `ir` point get what this returns."""
        return artifact

    def compile(self, converted: Any, job: Job) -> Any:
        return converted

    @abstractmethod
    def load(self, compiled: Any, job: Job) -> Runner:
        """Return what runs the model. It is called once for each input set, and keeps state."""

    def takes_dynamic_shapes(self) -> bool:
        """False if no model keeps a dynamic dimension here, so that trying is a waste of time."""
        return True

    def numerics(self) -> Numerics:
        return Numerics()

    def out_of_reach(self) -> tuple[Stage, ...]:
        """The stages that this host can only emulate. Such a cell is at best `converted`."""
        return ()

    def has_latency(self) -> bool:
        """False for an emulator or a reference model, whose speed says nothing about a device."""
        return not self.out_of_reach()
