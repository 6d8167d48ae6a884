"""The contract of a backend."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from torch_conformance.contracts.component import Component
from torch_conformance.contracts.tolerance import Numerics

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job
    from torch_conformance.contracts.shipping import LoadedModel, Names, Saved
    from torch_conformance.core.record import Blocker
    from torch_conformance.core.vocabulary import Stage

#: One call: the flat input tensors in, on the cell's device; the flat output tensors out.
#: Where the runtime keeps a write to an input, the runner makes it in the tensor that it was given.
#: A runner that calls another process may set `last_call_seconds` on itself: the time of the
#: model alone, which is then its latency.
Runner: TypeAlias = Callable[[Sequence["torch.Tensor"]], Sequence["torch.Tensor"]]


class Backend(Component, ABC):
    """Each method is a stage, and is given what the one before it returned.

    Any exception fails that stage; `StageFailure` words the message itself. `Unavailable` and
    `CannotExecute` end the cell without failing it. A new instance serves each cell.
    """

    #: The kinds of artifact it takes.
    takes: ClassVar[frozenset[str]]
    devices: ClassVar[tuple[str, ...]] = ("cpu",)
    #: How its artifact's name ends, such as `.onnx`. With one, it has `save` and `script`, and
    #: serves `ship` and `verify`.
    suffixes: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        """The values of the axis `quantization` that it takes for this kind of artifact."""
        return ("none",)

    def quantize(
        self, artifact: Artifact, scheme: str, samples: Sequence[Sequence[torch.Tensor]], job: Job
    ) -> Artifact:
        """Quantize with the route's own quantizer, calibrating on `samples`, before `convert`.

        The result has its quantize and dequantize ops written out, as PT2E and ONNX's QDQ format
        have: evaluating those in floats gives the reference that the backend must match.
        """
        raise NotImplementedError

    def integer_kernels(self, compiled: Any, job: Job) -> int | None:
        """How many kernels of an `int8` cell compute in integers. With 0 it does not pass."""
        return None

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

    def has_latency(self) -> bool:
        """False for an emulator or a reference model, whose speed says nothing about a device."""
        return not self.out_of_reach()

    def save(self, compiled: Any, folder: Path, names: Names, job: Job) -> Saved:
        """Write the whole artifact into the empty `folder`, as `model` plus a suffix.

        It is called in place of `load`. Inputs and outputs get `names` if the format has names.
        Weights may go in further files, and nothing may refer to a path outside the folder.
        """
        raise NotImplementedError

    def script(self) -> str:
        """Python source that runs a saved artifact with numpy and the runtime alone.

        It defines the class `Model(path, settings)`, a `LoadedModel`. Where the host cannot run
        the file, that raises NotImplementedError with the reason. It is the top of `run.py`.
        """
        raise NotImplementedError

    def settings(self, job: Job) -> dict[str, Any]:
        """What the `Model` of `script` is given."""
        options: dict[str, Any] = self.options.model_dump(mode="json")
        return options | {"device": job.device, "threads": job.threads}

    def open(self, file: Path, settings: dict[str, Any], job: Job) -> LoadedModel | None:
        """Load an artifact from its files alone, where `script` cannot: to emulate it, say.

        With None, the script loads it in a new Python. May raise `CannotExecute`.
        """
        return None

    def blockers(self, artifact: Artifact, stage: Stage, job: Job) -> list[Blocker]:
        """Every op that makes this cell fail at `stage`, if the backend can tell without probes.

        It is called in a process of its own, after the `options` and `program` recipes, with the
        failed cell's files in `job.folder`. Where it returns nothing or raises, ops are probed.
        `job.note` says why the list may be incomplete.
        For a node of an ONNX file, give `onnx.<type>` as `op` and the node's name as `module`.
        """
        return []

    def reproducer(self, kind: str) -> str | None:
        """Python source that repeats this backend's stages without this project.

        It defines `load(exported, inputs)`, which returns a `Runner`. `exported` is the value of
        an artifact of this `kind`, and `inputs` are the tensors that it was exported with. It runs
        in a scratch folder, with `torch` imported, and raises where a stage would fail.
        """
        return None

    def evidence(self, folder: Path, commands: Sequence[str]) -> dict[str, str]:
        """Text files for a bug report, by name, from a small failed cell's folder and commands."""
        return {}
