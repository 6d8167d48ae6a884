"""torch-mlir's linalg and StableHLO, executed by IREE."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.backends.mlir import iree_execution
from torch_conformance.backends.mlir.backend import TORCH_MLIR, MlirBackend
from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.standalone import short_source
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core.host import Package

if TYPE_CHECKING:
    from torch_mlir import ir


class IreeBackend(MlirBackend):
    requires = (Package(TORCH_MLIR, "linalg"), *iree_execution.PACKAGES)
    preload = (*MlirBackend.preload, "torch_conformance.backends.mlir.iree_compiler")
    devices = ("cpu", "cuda")
    suffixes = (".vmfb",)

    def numerics(self) -> Numerics:
        return iree_execution.NUMERICS

    def short_reproducer(self, kind: str) -> str | None:
        if kind != "export" or self.options.iree_flags or self.options.changes_import:
            return self.reproducer(kind)
        dialect = self.dialect.replace("linalg", "linalg-on-tensors")
        return short_source("load", f"{__package__}.short_reproducers", "on_iree", dialect)

    def compile(self, converted: ir.Module, job: Job) -> Path:
        return self.compile_with_iree(converted, job)

    def load(self, compiled: Path, job: Job) -> Runner:
        return self.boundary.runner(iree_execution.load(compiled, self.settings(job)), job.device)


class Linalg(IreeBackend):
    summary = "torch-mlir to linalg on tensors, executed by IREE"
    dialect = "linalg"


class StableHlo(IreeBackend):
    summary = "torch-mlir to StableHLO, executed by IREE"
    dialect = "stablehlo"
