"""What a backend may do besides its stages. Each ability is off until a backend turns it on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from torch_conformance.contracts.component import Component
from torch_conformance.contracts.standalone import source_of

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job
    from torch_conformance.contracts.shipping import LoadedModel, Names, Saved
    from torch_conformance.core.record import Blocker
    from torch_conformance.core.vocabulary import Stage


class Quantizing(Component):
    """`quantizations` turns it on. It then needs `quantize`."""

    #: Whether `convert` makes a float32 graph narrow by itself, as `artifact.narrowing` asks.
    narrows_floats: ClassVar[bool] = False
    #: Whether it cheaply and rightly returns every activation, so each layer can be compared.
    shows_activations: ClassVar[bool] = False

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


class Shipping(Component):
    """Serving `ship` and `verify`. `suffixes` turns it on, and `cannot_ship` says what it needs."""

    #: How its artifact's name ends, such as `.onnx`.
    suffixes: ClassVar[tuple[str, ...]] = ()
    #: Bytes that only its files hold, for `verify` to tell it from others with the same suffix.
    marker: ClassVar[bytes] = b""
    #: For a built-in backend: the module whose `Model` is copied into `script`.
    runtime_module: str | None = None

    @classmethod
    def cannot_ship(cls) -> str | None:
        """What the backend lacks, as the end of a sentence about it."""
        needs = {
            "suffixes": bool(cls.suffixes),
            "save": cls.save is not Shipping.save,
            "script": cls.script is not Shipping.script or cls.runtime_module is not None,
        }
        lacking = [f"`{name}`" for name, has in needs.items() if not has]
        return f"does not define {' or '.join(lacking)}" if lacking else None

    def save(self, compiled: Any, folder: Path, names: Names, job: Job) -> Saved:
        """Write the whole artifact into the empty `folder`, as `model` plus a suffix.

        It is called in place of `load`. Inputs and outputs get `names` if the format has names.
        Weights may go in further files, and nothing may refer to a path outside the folder.
        """
        raise NotImplementedError

    def script(self) -> str:
        """Python source that runs a saved artifact with numpy and the runtime alone.

        It defines the class `Model(path, settings)`, a `LoadedModel`. Where the host cannot run
        the file, that raises NotImplementedError with the reason. `ship` saves it as `runtime.py`.
        """
        assert self.runtime_module is not None
        return source_of(self.runtime_module, "Model")

    def settings(self, job: Job) -> dict[str, Any]:
        """What the `Model` of `script` is given."""
        options: dict[str, Any] = self.options.model_dump(mode="json")
        return options | {"device": job.device, "threads": job.threads}

    def open(self, file: Path, settings: dict[str, Any], job: Job) -> LoadedModel | None:
        """Load an artifact from its files alone, where `script` cannot: to emulate it, say.

        With None, the script loads it in a new Python. May raise `CannotExecute`.
        """
        return None


class Explaining(Component):
    """Helping diagnosis and `minimize`. Each method works without the others."""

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

    def short_reproducer(self, kind: str) -> str | None:
        """The same in a few lines, for one op. Its runner may return arrays."""
        return self.reproducer(kind)

    def evidence(self, folder: Path, commands: Sequence[str]) -> dict[str, str]:
        """Text files for a bug report, by name, from a small failed cell's folder and commands."""
        return {}
