"""Compiling with IREE, and calling the result through its runtime."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_conformance.backends.mlir.tools import run_llvm_tool
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import Package

if TYPE_CHECKING:
    from torch_conformance.backends.mlir.boundary import Array, Executor

PACKAGES = (Package("iree-base-compiler", "linalg"), Package("iree-base-runtime", "linalg"))
#: iree-compile demotes float64 by default, in arguments and results too.
NUMERICS = Numerics(narrows={"float64": "float32"})
#: A runtime error, without the place in IREE's source before it and the call stack after it.
_STATUS = re.compile(r"\b([A-Z_]{7,}; .*?)(?:; while |$)", re.MULTILINE)


def target_flags(device: str) -> list[str]:
    if device == "cuda":
        import torch

        # IREE has no target for sm_90 or sm_100, but it emits PTX, which newer GPUs accept.
        major, minor = min(torch.cuda.get_device_capability(), (8, 0))
        return ["--iree-hal-target-device=cuda", f"--iree-cuda-target=sm_{major}{minor}"]
    return [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
    ]


def compile_file(source: Path, extra_flags: Sequence[str], job: Job) -> Path:
    from torch_conformance.backends.mlir.iree_compiler import EXECUTABLE

    compiled = job.folder / "module.vmfb"
    # The compiler takes either one thread or every core.
    threading = ["--mlir-disable-threading"] if job.threads == 1 else []
    flags = [*target_flags(job.device), *threading, *extra_flags]
    run_llvm_tool(["iree-compile", source.name, *flags, "-o", compiled.name], job, EXECUTABLE)
    return compiled


def load(compiled: Path, entry: str, job: Job) -> Executor:
    import numpy as np
    from iree import runtime

    if job.device == "cuda":
        driver = "cuda"
    elif job.threads == 1:
        driver = "local-sync"
    else:
        driver = "local-task"
        runtime.flags.parse_flags(f"--task_topology_max_group_count={job.threads}")
    config = runtime.Config(driver)
    module = runtime.VmModule.mmap(config.vm_instance, str(compiled))
    function = runtime.load_vm_module(module, config)[entry]

    def to_device(array: Array) -> Any:
        demoted = np.float32 if array.dtype == np.float64 else None
        return runtime.asdevicearray(config.device, array, demoted)

    def to_host(result: Any) -> Array:
        return np.asarray(result.to_host() if isinstance(result, runtime.DeviceArray) else result)

    def execute(arrays: Sequence[Array]) -> list[Array]:
        try:
            results = function(*map(to_device, arrays))
        except (ValueError, IndexError, RuntimeError) as error:
            if status := _STATUS.search(str(error)):
                raise StageFailure(f"IREE: {status[1]}") from error
            raise
        return [to_host(each) for each in (results if isinstance(results, tuple) else [results])]

    return execute
