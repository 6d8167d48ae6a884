"""The part of a result's origin that is known before the cell runs."""

import functools
import os
import platform
import sys
from pathlib import Path

from torch_conformance.core import host
from torch_conformance.core.files import digest_of, sha256_of
from torch_conformance.runner.cache.dependencies import Dependency, Kind, States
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
    repository = cell.source.repository()
    commit = states.of(Dependency(Kind.HUB, repository)) if repository else None
    return digest_of((settings, commit, cell.source.stamp(), route_key(cell)))


def route_key(cell: Cell) -> str:
    """What the cell shares with every model on its route."""
    components = (cell.new_exporter(), cell.new_backend())
    return digest_of(
        (
            host.versions_of([package for one in components for package in one.packages()]),
            [(type(one).__module__, one.environment()) for one in components],
            host.gpus() if cell.axes.device == "cuda" else (),
            sorted(tool_variables(cell, _VARIABLES).items()),
            _machine(),
            _own_code(),
        )
    )


def tool_variables(cell: Cell, more: tuple[str, ...] = ()) -> dict[str, str]:
    """Those named after a package of the route, such as OPENVINO_*, or with one of `more`."""
    packages = [*cell.new_exporter().packages(), *cell.new_backend().packages()]
    prefixes = (*more, *(f"{one.name.partition('-')[0].upper()}_" for one in packages))
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


@functools.cache
def _machine() -> tuple[str, ...]:
    """Compilers target this very processor, and kernels are chosen by its features."""
    described = Path("/proc/cpuinfo").read_text() if host.OS == "linux" else ""
    features = {n for n in described.splitlines() if n.startswith(("model name", "flags", "Feat"))}
    return (sys.version, sys.prefix, platform.platform(), *sorted(features))


@functools.cache
def _own_code() -> str:
    package = Path(__file__).parents[2]
    files = [file.relative_to(package) for file in sorted(package.rglob("*")) if file.is_file()]
    code = (file for file in files if not {"__pycache__", "bundled"} & set(file.parts))
    return digest_of([(str(file), sha256_of(package / file)) for file in code])
