"""Naming a line of source so that it means the same on another machine."""

import re
from pathlib import Path
from typing import TypeVar

from torch_conformance.core.record import Blocker, Delegation, LayerLoss, QuantizationReport

Placed = TypeVar("Placed", Blocker, LayerLoss)


def with_portable_source(placed: Placed, model_folder: Path) -> Placed:
    if placed.source is None:
        return placed
    file, _, line = placed.source.rpartition(":")
    path = Path(file)
    installed = re.search(r".*(?:-packages/|/(?=torch_conformance/))(.*)", path.as_posix())
    if path.is_relative_to(model_folder) and "-packages/" not in file:
        file = path.relative_to(model_folder).as_posix()
    elif installed:
        file = installed[1]
    elif path.is_absolute():
        file = "/".join(path.parts[1:][-2:])
    return placed.model_copy(update={"source": f"{file}:{line}"})


def make_portable(
    delegation: Delegation | None, quantized: QuantizationReport | None, model_folder: Path
) -> None:
    if delegation:
        delegation.left = [with_portable_source(one, model_folder) for one in delegation.left]
    if quantized:
        quantized.lossiest = [with_portable_source(one, model_folder) for one in quantized.lossiest]
