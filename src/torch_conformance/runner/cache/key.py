"""The part of a result's origin that is known before the cell runs."""

import functools
import hashlib
import os
import platform
import sys
from pathlib import Path

from torch_conformance.core import host
from torch_conformance.runner.cache.dependencies import Dependency, Kind, States, digest
from torch_conformance.suite.matrix.cell import Cell

#: Read by native code or by a tool's own process, where no job sees it happen.
_VARIABLES = (
    *("ATEN_", "CUBLAS", "CUDA", "CUDNN", "DNNL", "HF_", "IREE", "LD_", "MKL_", "ONEDNN", "ORT_"),
    *("PYTHONPATH", "PYTHONOPTIMIZE", "PYTHONWARNINGS", "PYTORCH", "TIMM_", "TORCH", "CC", "CXX"),
    *("TRANSFORMERS_", "DYLD_", "LLVM_", "MLIR_", "NVIDIA_", "OMP_", "OPENBLAS_", "OV_", "TF_"),
    *("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "XLA_"),
)
#: These change how a result is judged or what follows from it, and not the result.
_NOT_SETTINGS = ("id", "tags", "repair")


def key_of(cell: Cell, states: States) -> str:
    settings = {name: value for name, value in vars(cell).items() if name not in _NOT_SETTINGS}
    components = (cell.new_exporter(), cell.new_backend())
    packages = [package for one in components for package in one.packages()]
    # Such as OPENVINO_*, for the native code of a plugin's tool.
    prefixes = (*_VARIABLES, *(f"{one.name.partition('-')[0].upper()}_" for one in packages))
    repository = cell.source.repository()
    return digest(
        (
            settings,
            host.versions_of(packages),
            [(type(one).__module__, one.environment()) for one in components],
            states.of(Dependency(Kind.HUB, repository)) if repository else None,
            cell.source.stamp(),
            host.gpus() if cell.axes.device == "cuda" else (),
            sorted(item for item in os.environ.items() if item[0].startswith(prefixes)),
            _machine(),
            _own_code(),
        )
    )


@functools.cache
def _machine() -> tuple[str, ...]:
    """Compilers target this very processor, and kernels are chosen by its features."""
    described = Path("/proc/cpuinfo").read_text() if host.OS == "linux" else ""
    features = {n for n in described.splitlines() if n.startswith(("model name", "flags", "Feat"))}
    return (sys.version, sys.prefix, platform.platform(), *sorted(features))


@functools.cache
def _own_code() -> str:
    package = Path(__file__).parents[2]
    code = hashlib.sha256()
    for file in sorted(package.rglob("*")):
        if file.is_file() and not {"__pycache__", "bundled"} & set(file.relative_to(package).parts):
            code.update(bytes(file.relative_to(package)) + file.read_bytes())
    return code.hexdigest()
