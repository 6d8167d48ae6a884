"""The two Core ML formats as backends."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_conformance.backends.coreml.options import MlProgramOptions, NeuralNetworkOptions
from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.contracts.shipping import LoadedModel, Names, Saved, identifier
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core import host
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import TORCH, Package
from torch_conformance.core.vocabulary import Stage

if TYPE_CHECKING:
    from torch_conformance.backends.coreml.conversion import Converted
    from torch_conformance.backends.coreml.source import Source
    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job
    from torch_conformance.core.record import Blocker


def _has_framework() -> bool:
    return host.OS == "macos"


class CoreMl(Backend):
    takes = frozenset({"export", "trace"})
    requires = (TORCH, Package("coremltools", "coreml"), Package("scipy", "coreml"))
    preload = ("coremltools",)
    runtime_module = f"{__package__}.runtime"

    options: NeuralNetworkOptions
    _artifact: Artifact
    _has_state = False

    @abstractmethod
    def format_arguments(self, source: Source) -> dict[str, Any]:
        """The arguments of `coremltools.convert` that choose the format."""

    @abstractmethod
    def precision(self) -> str:
        """The float type that this format computes in, on this host."""

    def convert(self, artifact: Artifact, job: Job) -> Converted:
        from torch_conformance.backends.coreml.conversion import convert
        from torch_conformance.backends.coreml.source import read_source

        source = read_source(artifact)
        self._artifact, self._has_state = artifact, bool(source.state)
        if source.state:
            job.note(f"Core ML keeps {', '.join(source.state)} as state, which is always float16")
        return convert(source, self.format_arguments(source), job.folder)

    def compile(self, converted: Converted, job: Job) -> Converted:
        from torch_conformance.backends.coreml import compile_checks, framework

        if _has_framework():
            return framework.compile_model(converted, self.options.compute_units, job)
        if empty := [name for name, (smallest, _) in self._artifact.ranges.items() if not smallest]:
            raise StageFailure(
                f"Core ML is reported to fail on an empty input, and {empty[0]} may be 0: "
                f"give it a range from 1, as with --size {empty[0]}=1:MAX"
            )
        if rejection := next(compile_checks.rejections(converted.model), None):
            raise StageFailure(f"Core ML's compiler would reject this: {rejection.reason}")
        return converted

    def load(self, compiled: Converted, job: Job) -> Runner:
        from torch_conformance.backends.coreml import emulation, features, runtime

        if _has_framework():
            return features.runner(
                compiled, runtime.predictor(compiled.model, dict(compiled.state))
            )
        return features.runner(compiled, emulation.predictor(compiled, self._artifact, job))

    def save(self, compiled: Converted, folder: Path, names: Names, job: Job) -> Saved:
        from torch_conformance.backends.coreml.naming import feature_name, save_named

        for name in (*names.inputs, *names.outputs):
            if feature_name(name) != identifier(name):
                job.note(f"Core ML reserves the name {name}, so the file has {feature_name(name)}.")
        if compiled.path.suffix == ".mlpackage" and self.precision() == "float32":
            job.note("The program computes in float32. The Neural Engine needs float16.")
        return Saved(save_named(compiled, folder, names), names)

    def open(self, file: Path, settings: dict[str, Any], job: Job) -> LoadedModel | None:
        from torch_conformance.backends.coreml import emulation

        return None if _has_framework() else emulation.emulate_file(file)

    def blockers(self, artifact: Artifact, stage: Stage, job: Job) -> list[Blocker]:
        from torch_conformance.backends.coreml.source import read_source
        from torch_conformance.backends.coreml.survey import survey

        if stage not in (Stage.CONVERT, Stage.COMPILE):
            return []
        source = read_source(artifact)
        return survey(source, self.format_arguments(source))

    def reproducer(self, kind: str) -> str:
        options = self.options.model_dump()
        if "compute_precision" in options:
            options["compute_precision"] = self.precision()
        return bound_source("load", f"{__package__}.reproducer", "convert_and_load", **options)

    def numerics(self) -> Numerics:
        # A model's inputs and outputs are int32, float32 or float16, whatever it has inside.
        narrows = dict.fromkeys(("int64", "int16", "int8", "uint8", "bool"), "int32")
        narrows["float64"] = "float32"
        return Numerics("float16" if self._has_state else self.precision(), narrows)

    def out_of_reach(self) -> tuple[Stage, ...]:
        return () if _has_framework() else (Stage.COMPILE, Stage.LOAD, Stage.RUN, Stage.COMPARE)


class MlProgram(CoreMl):
    summary = "coremltools to an ML Program; run by Core ML on macOS, emulated elsewhere"
    options_type = MlProgramOptions
    options: MlProgramOptions
    suffixes = (".mlpackage",)
    narrows_floats = True
    _narrowing = Narrowing()

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("none", "int8-weights") if kind == "export" else ("none",)

    def quantize(self, artifact: Artifact, scheme: str, samples: Any, job: Job) -> Artifact:
        from torch_conformance.quantization.formats.program import quantize_weights

        return quantize_weights(artifact)

    def convert(self, artifact: Artifact, job: Job) -> Converted:
        self._narrowing = artifact.narrowing
        if self._narrowing.precision == "float16" and self.options.compute_precision is None:
            self.options = self.options.model_copy(update={"compute_precision": "float16"})
            job.report("options", self.options.model_dump(mode="json"))
        return super().convert(artifact, job)

    def precision(self) -> str:
        return self.options.compute_precision or ("float16" if _has_framework() else "float32")

    def format_arguments(self, source: Source) -> dict[str, Any]:
        import coremltools as ct

        from torch_conformance.backends.coreml.precision import mixed_precision

        precision = ct.precision(self.precision())
        if self._narrowing.mixed_precision and self.precision() == "float16":
            precision = mixed_precision(source, self._narrowing)
        target = self.options.minimum_deployment_target or source.oldest_target()
        return {
            "convert_to": "mlprogram",
            "compute_precision": precision,
            "minimum_deployment_target": ct.target[target],
        }


class NeuralNetwork(CoreMl):
    summary = "coremltools to a NeuralNetwork; run by Core ML on macOS, emulated elsewhere"
    options_type = NeuralNetworkOptions
    suffixes = (".mlmodel",)

    def precision(self) -> str:
        # This format has no types: the GPU and the Neural Engine run it in float16.
        accelerated = _has_framework() and self.options.compute_units != "cpu_only"
        return "float16" if accelerated else "float32"

    def settings(self, job: Job) -> dict[str, Any]:
        # What was emulated in float32 is checked in float32 by the shipped script too.
        return super().settings(job) | ({} if _has_framework() else {"compute_units": "cpu_only"})

    def format_arguments(self, source: Source) -> dict[str, Any]:
        return {"convert_to": "neuralnetwork"}
