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
    from torch_mlir import ir

    from torch_conformance.backends.mlir.boundary import Array, Executor
    from torch_conformance.contracts.shipping import Names

PACKAGES = (Package("iree-base-compiler", "linalg"), Package("iree-base-runtime", "linalg"))
#: iree-compile demotes float64 by default, in arguments and results too.
NUMERICS = Numerics(narrows={"float64": "float32"})
#: A runtime error, without the place in IREE's source before it and the call stack after it.
_STATUS = re.compile(r"\b([A-Z_]{7,}; .*?)(?:; while |$)", re.MULTILINE)


def names_processor(flags: Sequence[str]) -> bool:
    return any(flag.lstrip("-").startswith("iree-llvmcpu-target-") for flag in flags)


def target_flags(device: str, extra_flags: Sequence[str]) -> list[str]:
    if device == "cuda":
        import torch

        # IREE has no target for sm_90 or sm_100, but it emits PTX, which newer GPUs accept.
        major, minor = min(torch.cuda.get_device_capability(), (8, 0))
        return ["--iree-hal-target-device=cuda", f"--iree-cuda-target=sm_{major}{minor}"]
    return [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        *([] if names_processor(extra_flags) else ["--iree-llvmcpu-target-cpu=host"]),
    ]


def compile_file(source: Path, extra_flags: Sequence[str], job: Job) -> Path:
    from torch_conformance.backends.mlir.iree_compiler import EXECUTABLE

    compiled = job.folder / "module.vmfb"
    # The compiler takes either one thread or every core.
    threading = ["--mlir-disable-threading"] if job.threads == 1 else []
    flags = [*target_flags(job.device, extra_flags), *threading, *extra_flags]
    run_llvm_tool(["iree-compile", source.name, *flags, "-o", compiled.name], job, EXECUTABLE)
    return compiled


def name_interface(module: ir.Module, order: Names) -> None:
    """IREE keeps these names in the compiled function's declaration."""
    from torch_mlir import ir

    from torch_conformance.backends.mlir.boundary import entry_function

    def named(name: str) -> Any:
        return ir.DictAttr.get({"iree.abi.name": ir.StringAttr.get(name or "unused")})

    attributes = entry_function(module).attributes
    with module.context:
        attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(named, order.inputs)))
        attributes["res_attrs"] = ir.ArrayAttr.get(list(map(named, order.outputs)))


def load(compiled: Path, settings: dict[str, Any]) -> Executor:
    from torch_conformance.backends.mlir.iree_runtime import IreeModel

    model = IreeModel(compiled, settings)

    def execute(arrays: Sequence[Array]) -> list[Array]:
        try:
            return model([x.astype("float32") if x.dtype == "float64" else x for x in arrays])
        except (ValueError, IndexError, RuntimeError) as error:
            if status := _STATUS.search(str(error)):
                raise StageFailure(f"IREE: {status[1]}") from error
            raise

    return execute
