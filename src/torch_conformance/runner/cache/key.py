"""The part of a result's origin that is known before the cell runs."""

import functools
import hashlib
import os
import platform
import sys
from pathlib import Path

from torch_conformance.core import host
from torch_conformance.runner.cache.dependencies import digest
from torch_conformance.sources.source import Source
from torch_conformance.suite.matrix.cell import Cell

#: Read by native code, or on import, where no job sees it happen.
_VARIABLES = (
    *("ATEN_", "CUBLAS", "CUDA", "CUDNN", "DNNL", "HF_", "IREE", "LD_", "MKL_", "ONEDNN", "ORT_"),
    *("PYTHONPATH", "PYTORCH", "TIMM_", "TORCH", "TRANSFORMERS_", "CC", "CXX"),
)


def key_of(cell: Cell) -> str:
    """Tags and manifests are left out: they change how a result is judged, not the result."""
    settings = {name: value for name, value in vars(cell).items() if name not in ("tags", "id")}
    components = (cell.new_exporter(), cell.new_backend())
    return digest(
        (
            settings,
            host.versions_of(package for one in components for package in one.packages()),
            [(type(one).__module__, one.environment()) for one in components],
            _revision(cell.source),
            host.gpus() if cell.axes.device == "cuda" else (),
            sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES)),
            _machine(),
            _own_code(),
        )
    )


@functools.cache
def _revision(source: Source) -> str | None:
    return source.revision()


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
