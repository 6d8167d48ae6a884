"""The contract of a backend."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from torch_conformance.comparison.tolerance import Numerics
from torch_conformance.components import Component

if TYPE_CHECKING:
    import torch

    from torch_conformance.execution.job import Job
    from torch_conformance.exporters.api import Artifact
    from torch_conformance.vocabulary import Stage

#: One call: the flat input tensors in, on the cell's device; the flat output tensors out.
Runner: TypeAlias = Callable[[Sequence["torch.Tensor"]], Sequence["torch.Tensor"]]


class Backend(Component, ABC):
    """Each method is a stage, and is given what the one before it returned.

    Any exception fails that stage; `StageFailure` words the message itself. `Unavailable` and
    `CannotExecute` end the cell without failing it. A new instance serves each cell.
    """

    #: The kinds of artifact it takes.
    takes: ClassVar[frozenset[str]]
    devices: ClassVar[tuple[str, ...]] = ("cpu",)

    def convert(self, artifact: Artifact, job: Job) -> Any:
        """Translate to the backend's own IR. Recipes at the `ir` point get what this returns."""
        return artifact

    def compile(self, converted: Any, job: Job) -> Any:
        return converted

    @abstractmethod
    def load(self, compiled: Any, job: Job) -> Runner:
        """Return what runs the model. It is called once for each input set, and keeps state."""

    def numerics(self) -> Numerics:
        return Numerics()

    def out_of_reach(self) -> tuple[Stage, ...]:
        """The stages that this host can only emulate. Such a cell is at best `converted`."""
        return ()
