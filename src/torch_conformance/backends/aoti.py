"""AOTInductor: an exported program compiled to a shared library, packaged, loaded and run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch_conformance.backends.api import Backend, Runner
from torch_conformance.backends.native import missing_compiler, require_device
from torch_conformance.host import TORCH, Package

if TYPE_CHECKING:
    import torch

    from torch_conformance.execution.job import Job
    from torch_conformance.exporters.api import Artifact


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

        # The generated code has the number of threads and the use of TF32 built in.
        torch.set_num_threads(job.threads)
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        return aoti_compile_and_package(
            converted.value,
            package_path=str(job.folder / "model.pt2"),
            inductor_configs={"compile_threads": job.threads},
        )

    def load(self, compiled: str, job: Job) -> Runner:
        from torch._inductor import aoti_load_package

        from torch_conformance.exporters.flattening import tensors_in

        model = aoti_load_package(compiled)

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            outputs = tensors_in(model(*tensors))
            require_device(outputs, job.device)
            return outputs

        return run
