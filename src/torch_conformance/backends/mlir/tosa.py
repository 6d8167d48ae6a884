"""torch-mlir's TOSA, validated against the specification and executed."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field

from torch_conformance.backends.mlir import iree_execution, reference_model
from torch_conformance.backends.mlir.backend import (
    ONE_OR_MORE,
    TORCH_MLIR,
    MlirBackend,
    MlirOptions,
)
from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names, Saved
from torch_conformance.contracts.standalone import short_source, source_of
from torch_conformance.core.host import Package
from torch_conformance.core.vocabulary import Stage

if TYPE_CHECKING:
    from torch_mlir import ir

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.core.record import Blocker

# The list grows with each draft of the specification, so tosa-opt is the judge of a name.
_Extension = Annotated[str, Field(pattern=r"^\w+$")]


class TosaOptions(MlirOptions):
    # YAML reads a bare 1.0 as a number.
    version: Annotated[Literal["1.0", "1.1.draft"], BeforeValidator(str)] = "1.0"
    profiles: Annotated[
        tuple[Literal["pro_int", "pro_fp"], ...], Field(min_length=1), ONE_OR_MORE
    ] = ("pro_int", "pro_fp")
    extensions: Annotated[tuple[_Extension, ...], ONE_OR_MORE] = ()
    level: Literal["8k", "none"] = "8k"
    executor: Literal["reference", "iree"] = "reference"

    def validation_flags(self) -> list[str]:
        """What makes `tosa-opt` check a module against this target."""
        return reference_model.validation_flags(
            self.version, self.profiles, self.extensions, self.level
        )

    def describe(self) -> str:
        executor = "IREE" if self.executor == "iree" else "the reference model"
        return (
            f"TOSA {self.version}, profiles {', '.join(self.profiles)}, "
            f"extensions {', '.join(self.extensions) or 'none'}, level {self.level}, on {executor}"
        )


class Tosa(MlirBackend):
    summary = "torch-mlir to TOSA, validated and executed by Arm's reference model"
    requires = (Package(TORCH_MLIR, "tosa"), Package("tosa-tools", "tosa"))
    options_type = TosaOptions
    options: TosaOptions
    dialect = "tosa"
    suffixes = (".tosa",)

    def packages(self) -> tuple[Package, ...]:
        runtime = iree_execution.PACKAGES if self.options.executor == "iree" else ()
        return (*super().packages(), *runtime)

    def compile(self, converted: ir.Module, job: Job) -> Path:
        job.note(self.options.describe())
        source = self.hand_over(converted, job)
        valid = reference_model.validate(source, self.options.validation_flags(), job)
        if self.options.executor == "iree":
            return self.compile_with_iree(converted, job)
        return reference_model.serialize(valid, job)

    def blockers(self, artifact: Artifact, stage: Stage, job: Job) -> list[Blocker]:
        found = super().blockers(artifact, stage, job)
        if stage is Stage.COMPILE:
            from torch_conformance.backends.mlir.blockers import as_blockers
            from torch_conformance.backends.mlir.invalid_tosa import invalid_ops

            faults = invalid_ops(job.folder / "tosa.mlirbc", self.options.validation_flags())
            found += as_blockers(faults, artifact, job.folder)
        return found

    def validation_flags(self) -> list[str]:
        return self.options.validation_flags()

    def reproducer(self, kind: str) -> str | None:
        if self.options.executor == "iree":
            return super().reproducer(kind)
        return self.reproducer_by("on_reference_model", kind, level=self.options.level)

    def short_reproducer(self, kind: str) -> str | None:
        if kind != "export" or self.options != TosaOptions(torch_mlir=self.options.torch_mlir):
            return self.reproducer(kind)
        return short_source("load", f"{__package__}.short_reproducers", "on_reference_model")

    def load(self, compiled: Path, job: Job) -> Runner:
        if self.options.executor == "iree":
            execute = iree_execution.load(compiled, self.settings(job))
        else:
            execute = reference_model.load(compiled, self.settings(job), job)
        return self.boundary.runner(execute, job.device)

    def takes_dynamic_shapes(self) -> bool:
        return self.options.version != "1.0"

    def has_latency(self) -> bool:
        return self.options.executor == "iree"

    def save(self, compiled: Path, folder: Path, names: Names, job: Job) -> Saved:
        if self.options.executor == "iree":
            return super().save(compiled, folder, names, job)
        from torch_conformance.backends.mlir.tosa_naming import save_named

        order = self.boundary.order(names)
        save_named(compiled, folder / "model.tosa", order)
        return Saved(folder / "model.tosa", order)

    def script(self) -> str:
        if self.options.executor == "iree":
            return super().script()
        return source_of(f"{__package__}.tosa_runtime", "Model")
