"""The two Core ML formats as backends."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from torch_conformance.backends.coreml.options import MlProgramOptions, NeuralNetworkOptions
from torch_conformance.backends.coreml.reproducer import script
from torch_conformance.contracts.backend import Backend, Runner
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

    options: NeuralNetworkOptions
    _artifact: Artifact
    _has_state = False

    @abstractmethod
    def format_arguments(self, source: Source) -> dict[str, Any]:
        """The arguments of `coremltools.convert` that choose the format."""

    @abstractmethod
    def format_arguments_as_source(self) -> dict[str, str]:
        """The same, for a reproducer."""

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
            return framework.compile_model(converted, self.options.compute_units)
        if rejection := next(compile_checks.rejections(converted.model), None):
            raise StageFailure(f"Core ML's compiler would reject this: {rejection.reason}")
        return converted

    def load(self, compiled: Converted, job: Job) -> Runner:
        from torch_conformance.backends.coreml import emulation, features, framework

        if _has_framework():
            return features.runner(compiled, framework.predictor(compiled))
        return features.runner(compiled, emulation.predictor(compiled, self._artifact, job))

    def blockers(self, artifact: Artifact, stage: Stage, job: Job) -> list[Blocker]:
        from torch_conformance.backends.coreml.source import read_source
        from torch_conformance.backends.coreml.survey import survey

        if stage not in (Stage.CONVERT, Stage.COMPILE):
            return []
        source = read_source(artifact)
        return survey(source, self.format_arguments(source))

    def reproducer(self, kind: str) -> str:
        units = f"ct.ComputeUnit.{self.options.compute_units.upper()}"
        return script(kind, {**self.format_arguments_as_source(), "compute_units": units})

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

    def precision(self) -> str:
        return self.options.compute_precision or ("float16" if _has_framework() else "float32")

    def format_arguments(self, source: Source) -> dict[str, Any]:
        import coremltools as ct

        target = self.options.minimum_deployment_target or source.oldest_target()
        return {
            "convert_to": "mlprogram",
            "compute_precision": ct.precision(self.precision()),
            "minimum_deployment_target": ct.target[target],
        }

    def format_arguments_as_source(self) -> dict[str, str]:
        target = self.options.minimum_deployment_target
        return {
            "convert_to": '"mlprogram"',
            "compute_precision": f"ct.precision.{self.precision().upper()}",
            "minimum_deployment_target": f"ct.target.{target}" if target else "ct.target[oldest]",
        }


class NeuralNetwork(CoreMl):
    summary = "coremltools to a NeuralNetwork; run by Core ML on macOS, emulated elsewhere"
    options_type = NeuralNetworkOptions

    def precision(self) -> str:
        # This format has no types: the GPU and the Neural Engine run it in float16.
        accelerated = _has_framework() and self.options.compute_units != "cpu_only"
        return "float16" if accelerated else "float32"

    def format_arguments(self, source: Source) -> dict[str, Any]:
        return {"convert_to": "neuralnetwork"}

    def format_arguments_as_source(self) -> dict[str, str]:
        return {"convert_to": '"neuralnetwork"'}
