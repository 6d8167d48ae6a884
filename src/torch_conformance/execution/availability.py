"""Whether this host can attempt a cell, and with which versions."""

from torch_conformance.core import host
from torch_conformance.suite.matrix.cell import Cell


def why_unavailable(cell: Cell) -> str | None:
    exporter, backend = cell.new_exporter(), cell.new_backend()
    return (
        host.missing_packages(cell.backend, backend.packages())
        or host.missing_packages(cell.exporter, (host.TORCH, *exporter.packages()))
        or host.missing_device(cell.axes.device)
        or exporter.missing(cell.axes.device)
        or backend.missing(cell.axes.device)
    )


def versions_for(cell: Cell) -> dict[str, str]:
    packages = (*cell.new_exporter().packages(), *cell.new_backend().packages())
    return host.versions_of((host.TORCH, *host.MODEL_LIBRARIES, *packages))
