"""AOTInductor: an exported program compiled to a shared library, packaged, loaded and run."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_conformance.backends.native import copy_archive, missing_compiler, require_device
from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.job import captured_stderr
from torch_conformance.contracts.shipping import Names, Saved
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.core.errors import StageFailure, Unavailable
from torch_conformance.core.host import TORCH, Package
from torch_conformance.core.messages import describe, diagnostic_line, one_line

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job


class AotInductor(Backend):
    summary = "AOTInductor's compiled package, in its own runtime"
    takes = frozenset({"export"})
    devices = ("cpu", "cuda")
    keeps_state = True
    requires = (TORCH, Package("setuptools", "aoti"))
    preload = ("torch",)
    suffixes = (".pt2",)
    runtime_module = f"{__name__}.runtime"

    def missing(self, device: str) -> str | None:
        return missing_compiler("aoti")

    def compile(self, converted: Artifact, job: Job) -> str:
        import torch
        from torch._inductor import aoti_compile_and_package
        from torch._inductor.exc import InductorError

        from torch_conformance.backends.aoti.shipping import for_shipping

        if job.device == "cuda":
            _require_toolkit()
        # The generated code has the number of threads and the use of TF32 built in.
        torch.set_num_threads(job.threads)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        settings: dict[str, Any] = {
            "compile_threads": job.threads,
            # They go to the cell's own temporary folder, where nothing would use them again.
            "aot_inductor.precompile_headers": False,
        }
        manner: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if names := converted.names:
            listed = {"inputs": " ".join(names.inputs), "outputs": " ".join(names.outputs)}
            settings["aot_inductor.metadata"] = listed
            manner = for_shipping(converted, names)
        try:
            with manner:
                package: str = aoti_compile_and_package(
                    converted.value,
                    package_path=str(job.folder / "model.pt2"),
                    inductor_configs=settings,
                )
        except InductorError as error:
            raise StageFailure(_cause(error.inner_exception)) from error
        return package

    def reproducer(self, kind: str) -> str:
        return bound_source("load", self.runtime_module, "compile_and_load")

    def load(self, compiled: str, job: Job) -> Runner:
        from torch_conformance.backends.aoti.runtime import AotiModel

        model = AotiModel(Path(compiled), self.settings(job))

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            try:
                with captured_stderr() as printed:
                    outputs = model.run(tensors)
            except RuntimeError as error:
                # torch 2.11 raises only "API call failed", after the library printed why.
                raise StageFailure(diagnostic_line(printed.text or str(error))) from error
            require_device(outputs, job.device)
            return outputs

        return run

    def save(self, compiled: str, folder: Path, names: Names, job: Job) -> Saved:
        job.note(
            "AOTInductor compiled for this host's processor. One that lacks some of its "
            "instructions cannot run the file."
        )
        # The generated sources are not needed to run it, and hold paths.
        copy_archive(Path(compiled), folder / "model.pt2", without=(".cpp",))
        return Saved(folder / "model.pt2")


def _require_toolkit() -> None:
    from torch.utils.cpp_extension import CUDA_HOME

    if CUDA_HOME is None or not Path(CUDA_HOME).is_dir():
        raise Unavailable(
            "aoti on cuda compiles against the CUDA toolkit, and none was found: install it, "
            "and put nvcc on PATH or set CUDA_HOME"
        )


def _cause(error: BaseException) -> str:
    from torch._inductor.exc import CppCompileError, LoweringException

    if isinstance(error, CppCompileError):
        return f"the generated C++ does not compile: {diagnostic_line(error.output)}"
    target = re.search(r"^\s*target: (\S+)", str(error), re.MULTILINE)
    if isinstance(error, LoweringException) and target:
        return f"Inductor cannot lower {target[1]}: {one_line(str(error))}"
    return describe(error)
