"""The contract of an exporter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from torch_conformance.contracts.component import Component
from torch_conformance.contracts.narrowing import Narrowing

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.flattening import Signature
    from torch_conformance.contracts.job import Job
    from torch_conformance.contracts.shipping import Names


@dataclass(frozen=True)
class Subject:
    """What is to be exported."""

    #: In eval mode, on the cell's device, after the recipes that change the module.
    module: torch.nn.Module
    signature: Signature
    #: The tensors of the first input set, flattened.
    inputs: Sequence[torch.Tensor]
    #: For each of `inputs`, its dynamic dimensions and their names. Empty for static shapes.
    dynamic: Sequence[Mapping[int, str]] = ()
    #: The smallest and largest size of each dynamic dimension, by its name.
    #: The largest is None where there is no limit.
    ranges: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)
    #: For an exporter with `starts_from`: the program after its recipes, to use in place of
    #: `module`. None where the cell has no such recipe.
    program: torch.export.ExportedProgram | None = None
    #: By position in `inputs`, the least and greatest value of those that declare them.
    values: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def checks(self) -> dict[int, str]:
        """By flat position, the outputs that a recipe makes negative to refuse a call, and why."""
        from torch_conformance.contracts.flattening import tensor_paths

        reasons = getattr(self.module, "output_checks", {})
        keys = (path[-1] if path else None for path in tensor_paths(self.signature.outputs))
        return {at: reasons[key] for at, key in enumerate(keys) if key in reasons}

    def flattened(self, *, keep_none: bool = False) -> torch.nn.Module:
        """`module` behind a forward that takes and returns tensors only.

        With `keep_none`, a None among the outputs stays in the returned tuple.
        """
        from torch_conformance.contracts.flattening import Flattened

        return Flattened(self.module, self.signature, keep_none).eval()


@dataclass(frozen=True)
class Artifact:
    """What an exporter made."""

    #: `export`: an ExportedProgram. `onnx`: the path of a model file.
    #: `trace` and `script`: the path of a TorchScript file.
    kind: str
    value: Any
    #: The tensors it was exported with.
    inputs: Sequence[torch.Tensor]
    dynamic: Sequence[Mapping[int, str]] = ()
    #: The ExportedProgram that it is or was made from. Diagnosis cuts subgraphs out of it.
    program: torch.export.ExportedProgram | None = None
    #: The ops in it, as `aten.add`.
    ops: Sequence[str] = ()
    #: The positional arguments that its forward takes for these flat tensors. Only a `script`
    #: artifact keeps the model's own nested signature; the others are flat.
    arguments: Callable[[Sequence[torch.Tensor]], Sequence[Any]] = field(default=tuple)
    #: The flat tensors in what its forward returned.
    flatten_outputs: Callable[[Any], list[torch.Tensor]] = field(default=list)
    #: Whether it takes and returns a complex tensor as reals, in a last dimension of two.
    complex_as_real: bool = False
    #: The subject's `ranges`.
    ranges: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)
    #: What the cell's recipes ask of a quantizer, or of a narrow float type.
    narrowing: Narrowing = field(default_factory=Narrowing)
    #: Only under `ship`: the model's own names, for a backend that compiles them in.
    names: Names | None = None
    #: The subject's `values`.
    values: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    #: By position, the values of an integer input for which a recipe with narrower integers is
    #: proved right. A call with other values must be refused.
    proved_values: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    #: The accepted values that int8 was calibrated for. Larger ones would be clipped.
    calibrated_values: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def accepted_values(self) -> dict[int, tuple[float, float]]:
        """By position, the values that are both declared and proved."""
        accepted = dict(self.values)
        for at, (low, high) in self.proved_values.items():
            least, most = accepted.get(at, (low, high))
            accepted[at] = max(low, least), min(high, most)
        return accepted


def input_name(position: int) -> str:
    """In an `onnx` artifact. By position, because an exporter drops inputs that nothing reads."""
    return f"input_{position}"


class Exporter(Component, ABC):
    #: The kind of artifact it makes.
    makes: ClassVar[str]
    #: The exporter whose ExportedProgram this one can translate. It then takes `program` recipes.
    starts_from: ClassVar[str | None] = None

    @abstractmethod
    def export(self, subject: Subject, job: Job) -> Artifact:
        """Export by the tool's documented default path. Any exception fails the stage."""

    def reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str | None:
        """Python source that repeats `export` without this project, for `conformance minimize`.

        It defines `export(model, inputs)`, which returns what `Artifact.value` would hold. `model`
        takes and returns flat tensors, and `model.part` is the module inside it, where there is
        one. It runs in a scratch folder, with `torch` imported. With None, the script calls this
        class instead.
        """
        return None

    def short_reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str | None:
        """The same in a few lines, for one op."""
        return self.reproducer(dynamic)
