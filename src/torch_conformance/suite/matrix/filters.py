"""Choosing the cells of one run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch_conformance.core.axes import VALUES
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.suite.matrix.cell import DEFAULT, NIGHTLY, Cell


@dataclass(frozen=True)
class Filters:
    """Exact names. A cell must match one of the values of each filter that has any."""

    model: Sequence[str] = ()
    exporter: Sequence[str] = ()
    backend: Sequence[str] = ()
    device: Sequence[str] = ()
    tag: Sequence[str] = ()
    cell: Sequence[str] = ()

    def select(self, cells: Sequence[Cell]) -> list[Cell]:
        """Raises InputError for a name that no cell has, and where nothing is selected."""
        known = {
            "model": {cell.model for cell in cells},
            "exporter": {cell.exporter for cell in cells},
            "backend": {cell.backend for cell in cells},
            "device": set(VALUES["device"]),
            "tag": {DEFAULT, NIGHTLY}.union(*(cell.tags for cell in cells)),
            "cell": {cell.id for cell in cells},
        }
        for kind, valid in known.items():
            for name in getattr(self, kind):
                if name not in valid:
                    raise InputError(f"--{kind}: {unknown_name(kind, name, valid)}")
        if selected := self._matching(cells):
            return selected
        raise InputError(f"{self._spelled() or 'the run'} selects no cell. {self._hint(cells)}")

    def named(self, kind: str) -> list[str]:
        """The exporters or backends that are asked for, by name or in a cell's id."""
        routes = (re.split("[/+:]", cell)[1:3] for cell in self.cell if cell.count("/") == 2)
        in_ids = (route[kind == "backend"] for route in routes)
        return list(dict.fromkeys([*getattr(self, kind), *in_ids]))

    def _matching(self, cells: Sequence[Cell]) -> list[Cell]:
        # An id says all there is to say: it needs no --tag or --device beside it.
        devices = self.device or (VALUES["device"] if self.cell else ("cpu",))
        nightly = NIGHTLY in self.tag or bool(self.cell)
        ids, models = set(self.cell), set(self.model)
        return [
            cell
            for cell in cells
            if (not ids or cell.id in ids)
            and (not models or cell.model in models)
            and (not self.exporter or cell.exporter in self.exporter)
            and (not self.backend or cell.backend in self.backend)
            and cell.axes.device in devices
            and (nightly or NIGHTLY not in cell.tags)
            and (not self.tag or any(tag in cell.tags for tag in self.tag))
        ]

    def _spelled(self) -> str:
        return " ".join(f"--{key} {name}" for key, names in vars(self).items() for name in names)

    def _hint(self, cells: Sequence[Cell]) -> str:
        if replace(self, tag=[*self.tag, NIGHTLY])._matching(cells):
            return f"The cells that match are tagged {NIGHTLY}: add --tag {NIGHTLY}."
        if replace(self, device=["cuda"])._matching(cells):
            return "The cells that match run on CUDA: add --device cuda."
        return "`conformance list` shows the cells."
