"""A backend's manifest: which of its entries select a cell."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.record import CellKey, Result
from torch_conformance.core.yamlfile import Document, read_document
from torch_conformance.suite.manifests.schema import Entry, ManifestFile
from torch_conformance.suite.matrix.loading import Matrix, check_names

MANIFESTS = Path("conformance", "xfail")


class Manifest:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.entries = document.parse(ManifestFile).xfail
        self._positions: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for position, entry in enumerate(self.entries):
            for selector in itertools.product(
                {None} if entry.model is None else set(entry.model),
                {None} if entry.exporter is None else set(entry.exporter),
                [frozenset(entry.recipes)],
                *map(set, entry.listed_or_default().values()),
            ):
                self._positions[selector].append(position)
        self._routes = {(exporter, *axes) for _, exporter, _, *axes in self._positions}

    def selecting(self, key: CellKey) -> list[int]:
        """The positions of the entries that select this cell, whatever their conditions."""
        rest = (frozenset(key.recipes), *key.axis_values())
        return sorted(
            position
            for route in itertools.product((key.model, None), (key.exporter, None))
            for position in self._positions.get((*route, *rest), ())
            if key.cell not in self.entries[position].but_not
        )

    def has_seen(self, result: Result) -> bool:
        """Whether it is written yet. In the op suite, each exporter and type is a run by itself."""
        if result.samples is None or not self.entries:
            return self.document.tree is not None
        return any(
            (name, *result.axis_values()) in self._routes for name in (result.exporter, None)
        )

    def line(self, position: int) -> int:
        return self.document.line(("xfail", position))

    def check_against(self, keys: Sequence[CellKey], matrix: Matrix) -> None:
        """Refuse an entry that selects none of the backend's cells, and two that conflict."""
        valid = {
            "model": {cell.model for cell in matrix.cells},
            "exporter": {cell.exporter for cell in matrix.cells},
            "recipes": matrix.recipes,
        }
        # The op suite's entries may be about other routes, or about the ops of another torch.
        checked = [] if matrix.of_ops else self.entries
        for position, entry in enumerate(checked):
            for name, names in valid.items():
                location = ("xfail", position, name)
                check_names(self.document, location, name.rstrip("s"), getattr(entry, name), names)
        unused = set(range(len(checked)))
        for key in keys:
            positions = self.selecting(key)
            unused.difference_update(positions)
            for first, second in itertools.combinations(positions, 2):
                if _conflict(self.entries[first], self.entries[second]):
                    raise self.document.error(
                        ("xfail", second),
                        f"this entry conflicts with the one at line {self.line(first)}: both "
                        f"select {key.cell} and expect different things. Narrow or remove one.",
                    )
        if unused:
            raise self.document.error(
                ("xfail", min(unused)),
                f"this entry selects no cell of {matrix.file.name}. Correct or remove it. (An "
                "entry that names no recipes or axis selects only the cells without them.)",
            )


def _conflict(first: Entry, second: Entry) -> bool:
    same_hosts = first.emulated == second.emulated and first.when.can_hold_with(second.when)
    return same_hosts and first.pins != second.pins


def read_manifest(file: Path) -> Manifest:
    """A backend that has no file has an empty manifest."""
    return Manifest(read_document(file) if file.exists() else Document(file, None))


def load_manifests(matrix: Matrix) -> dict[str, Manifest]:
    folder = matrix.file.parent / MANIFESTS
    _check_file_names(folder, matrix)
    keys: dict[str, list[CellKey]] = defaultdict(list)
    for cell in matrix.cells:
        keys[cell.backend].append(cell.key)
    manifests = {backend: read_manifest(folder / f"{backend}.yaml") for backend in matrix.backends}
    for backend, manifest in manifests.items():
        manifest.check_against(keys[backend], matrix)
    return manifests


def _check_file_names(folder: Path, matrix: Matrix) -> None:
    """A misnamed manifest would be ignored, and every cell in it called a regression."""
    for file in sorted(folder.glob("[!.]*.y*ml")):
        if file.stem in matrix.backends and file.suffix != ".yaml":
            raise InputError(f"a manifest must end in .yaml. Rename it {file.stem}.yaml.", file)
        if file.stem not in registry.entries("backend"):
            problem = unknown_name("backend", file.stem, registry.entries("backend"))
            raise InputError(f"a manifest is named for its backend: {problem}", file)
