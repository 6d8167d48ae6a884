"""AOTInductor: an exported program compiled to a shared library, packaged, loaded and run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch_conformance.backends.native import missing_compiler, require_device
from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.job import captured_stderr
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import TORCH, Package
from torch_conformance.core.messages import describe, diagnostic_line, one_line

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.exporter import Artifact
    from torch_conformance.contracts.job import Job

_REPRODUCER = """\
def load(exported, inputs):
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    model = aoti_load_package(aoti_compile_and_package(exported, package_path="model.pt2"))
    return lambda tensors: [x for x in model(*tensors) if x is not None]
"""


class AotInductor(Backend):
    summary = "AOTInductor's compiled package, in its own runtime"
    takes = frozenset({"export"})
    devices = ("cpu", "cuda")
    requires = (TORCH, Package("setuptools", "aoti"))
    preload = ("torch",)

    def missing(self, device: str) -> str | None:
        return missing_compiler("aoti")

    def compile(self, converted: Artifact, job: Job) -> str:
        import torch
        from torch._inductor import aoti_compile_and_package
        from torch._inductor.exc import InductorError

        # The generated code has the number of threads and the use of TF32 built in.
        torch.set_num_threads(job.threads)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        settings = {
            "compile_threads": job.threads,
            # They go to the cell's own temporary folder, where nothing would use them again.
            "aot_inductor.precompile_headers": False,
        }
        try:
            package: str = aoti_compile_and_package(
                converted.value,
                package_path=str(job.folder / "model.pt2"),
                inductor_configs=settings,
            )
        except InductorError as error:
            raise StageFailure(_cause(error.inner_exception)) from error
        return package

    def reproducer(self, kind: str) -> str:
        return _REPRODUCER

    def load(self, compiled: str, job: Job) -> Runner:
        from torch._inductor import aoti_load_package

        from torch_conformance.contracts.flattening import tensors_in

        model = aoti_load_package(compiled)

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            try:
                with captured_stderr() as printed:
                    outputs = tensors_in(model(*tensors))
            except RuntimeError as error:
                # torch 2.11 raises only "API call failed", after the library printed why.
                raise StageFailure(diagnostic_line(printed.text or str(error))) from error
            require_device(outputs, job.device)
            return outputs

        return run


def _cause(error: BaseException) -> str:
    from torch._inductor.exc import CppCompileError, LoweringException

    if isinstance(error, CppCompileError):
        return f"the generated C++ does not compile: {diagnostic_line(error.output)}"
    target = re.search(r"^\s*target: (\S+)", str(error), re.MULTILINE)
    if isinstance(error, LoweringException) and target:
        return f"Inductor cannot lower {target[1]}: {one_line(str(error))}"
    return describe(error)
