"""The `convert` stage that the three backends have in common."""

from __future__ import annotations

import dataclasses
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator

from torch_conformance.backends.mlir import iree_execution, lowering
from torch_conformance.backends.mlir.evidence import evidence
from torch_conformance.backends.mlir.own_build import OwnBuild
from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import input_name
from torch_conformance.contracts.shipping import Names, Saved
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.core.host import Package
from torch_conformance.core.vocabulary import Stage

if TYPE_CHECKING:
    import torch
    from torch_mlir import ir

    from torch_conformance.backends.mlir.boundary import Boundary
    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job
    from torch_conformance.core.record import Blocker

TORCH_MLIR = "torch-mlir"
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class MlirOptions(Options):
    #: The folder that holds the `torch_mlir` package of a build to use in place of the wheel.
    torch_mlir: Path | None = None
    #: Added to the command line of `iree-compile`.
    iree_flags: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    #: Avoid the ops on dynamic sizes that torch-mlir cannot import, or lowers wrongly.
    mend_dynamic_sizes: bool = False
    #: Write constant masks into the module's text, and not as resources.
    inline_masks: bool = False

    @property
    def changes_import(self) -> bool:
        return self.mend_dynamic_sizes or self.inline_masks


class MlirBackend(Backend):
    takes = frozenset({"export", "onnx"})
    preload: ClassVar[tuple[str, ...]] = ("torch_mlir.fx",)
    options_type: ClassVar[type[Options]] = MlirOptions
    runtime_module = f"{__package__}.iree_runtime"
    #: A key of `lowering.TO_BACKEND`.
    dialect: ClassVar[str]
    #: Known once `convert` has run.
    boundary: Boundary
    _artifact: Artifact

    def own_build(self) -> OwnBuild | None:
        folder = self.options.torch_mlir
        return folder and OwnBuild(TORCH_MLIR, folder=folder.expanduser().absolute())

    def packages(self) -> tuple[Package, ...]:
        build = self.own_build()
        return tuple(
            build if build and package.name == TORCH_MLIR else package for package in self.requires
        )

    def environment(self) -> dict[str, str]:
        if build := self.own_build():
            folders = (str(build.folder), os.environ.get("PYTHONPATH"))
            return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
        return {}

    def convert(self, artifact: Artifact, job: Job) -> ir.Module:
        if build := self.own_build():
            build.check_in_use()
            job.note(f"torch-mlir is the build in {build.folder}")
        from torch_conformance.backends.mlir import importing
        from torch_conformance.backends.mlir.boundary import Boundary, entry_of

        taken = list(range(len(artifact.inputs)))
        mutations: list[int | None] = []
        if artifact.kind == "onnx":
            module = importing.import_onnx(Path(artifact.value), job.folder)
            # An exporter may have dropped the inputs that the model ignores.
            if len(kept := importing.onnx_input_names(module)) < len(taken):
                taken = [position for position in taken if input_name(position) in kept]
        else:
            program = importing.decompose(artifact.value)
            mutations = _mutations(program)
            if None in mutations:
                job.note(
                    "The model updates a buffer. torch-mlir freezes buffers and returns the "
                    "new values, so no call sees what an earlier one wrote."
                )
            mended, inline = self.options.mend_dynamic_sizes, self.options.inline_masks
            module = importing.import_program(program, mended=mended, inline_masks=inline)
        lowering.lower_to_torch(module, artifact.kind, job)
        source = entry_of(module)
        lowering.lower_to_backend(module, self.dialect, job)
        lowered = entry_of(module)
        self.boundary = Boundary(source, lowered, lowered, taken, mutations)
        self._artifact = artifact
        return module

    def blockers(self, artifact: Artifact, stage: Stage, job: Job) -> list[Blocker]:
        from torch_conformance.backends.mlir.blockers import lowering_blockers

        mended = self.options.mend_dynamic_sizes
        return lowering_blockers(artifact, self.dialect, stage, job, mended=mended)

    def lacking_op(self, message: str) -> str | None:
        # The importer makes a `torch.operator` of an op that torch-mlir has never heard of.
        named = re.search(r"'torch\.operator'.*: torch\.(\w+\.\w+)(\.\w+)?", message)
        return named and f"{named[1]}{named[2] or '.default'}"

    def evidence(self, folder: Path, commands: Sequence[str]) -> dict[str, str]:
        return evidence(folder, commands, self.dialect)

    def reproducer(self, kind: str) -> str | None:
        """For the CPU: a failure that only a GPU shows is reported as not reproduced."""
        if self.options.changes_import:
            return None
        flags = [
            *iree_execution.target_flags("cpu", self.options.iree_flags),
            *self.options.iree_flags,
        ]
        return self.reproducer_by("on_iree", kind, flags=flags)

    def reproducer_by(self, function: str, kind: str, **arguments: Any) -> str:
        """`function` is one of the module `reproducer`."""
        arguments["pipelines"] = [lowering.TO_TORCH[kind], lowering.TO_BACKEND[self.dialect]]
        arguments["validation"] = self.validation_flags()
        return bound_source("load", f"{__package__}.reproducer", function, **arguments)

    def validation_flags(self) -> list[str]:
        """What `tosa-opt` checks the lowered module with."""
        return []

    def hand_over(self, module: ir.Module, job: Job) -> Path:
        """Write the module, as the recipes left it, for the next tool to read."""
        from torch_conformance.backends.mlir.boundary import entry_of

        self.boundary = dataclasses.replace(self.boundary, final=entry_of(module))
        return lowering.save(module, job.folder / f"{self.dialect}.mlirbc")

    def compile_with_iree(self, module: ir.Module, job: Job) -> Path:
        if names := self._artifact.names:
            from torch_conformance.backends.mlir.checks import add_checks

            iree_execution.name_interface(module, self.boundary.order(names))
            add_checks(module, self._artifact, names, self.boundary.taken)
            # Locations are stack traces, with local paths.
            lowering.run_passes(module, "builtin.module(strip-debuginfo)")
        source = self.hand_over(module, job)
        return iree_execution.compile_file(source, self.options.iree_flags, job)

    def settings(self, job: Job) -> dict[str, Any]:
        compiling = MlirOptions.model_fields  # Some hold local paths.
        return {key: one for key, one in super().settings(job).items() if key not in compiling}

    def save(self, compiled: Path, folder: Path, names: Names, job: Job) -> Saved:
        if job.device == "cpu" and not iree_execution.names_processor(self.options.iree_flags):
            job.note(
                "IREE compiled for this host's processor. For any processor of its family, set "
                "iree_flags to --iree-llvmcpu-target-cpu=generic."
            )
        file = shutil.copy(compiled, folder / "model.vmfb")
        return Saved(Path(file), self.boundary.order(names))


def _mutations(program: torch.export.ExportedProgram) -> list[int | None]:
    """See `Boundary.mutations`."""
    from torch.export.graph_signature import OutputKind

    signature = program.graph_signature
    return [
        signature.user_inputs.index(spec.target)
        if spec.kind is OutputKind.USER_INPUT_MUTATION
        else None
        for spec in signature.output_specs
        if spec.kind is not OutputKind.USER_OUTPUT
    ]
