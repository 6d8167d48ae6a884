"""Crossing a matrix file's models, exporters, backends and axes into cells."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from torch_conformance.contracts.recipe import Recipe
from torch_conformance.core.axes import Axes
from torch_conformance.core.yamlfile import Document
from torch_conformance.sources.source import Source
from torch_conformance.suite.matrix import cell as cells
from torch_conformance.suite.matrix.cell import Cell, fits, recipe_fits
from torch_conformance.suite.matrix.schema import Exclude, Include, MatrixFile, Settings

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Expansion:
    document: Document
    matrix: MatrixFile
    sources: Mapping[str, Source]
    recipes: Mapping[str, Recipe]

    def cells(self) -> list[Cell]:
        """Every cell, ordered so that those which share an export follow each other."""
        found = {cell.id: cell for cell in self._cross(Include())}
        for index, entry in enumerate(self.matrix.include):
            added = list(self._cross(entry))
            if not added:
                raise self.document.error(
                    ("include", index),
                    "this entry adds no cell: none of its backends takes what its exporters make, "
                    "with these axes and recipes. Correct or remove it.",
                )
            for cell in added:
                # A cell with recipes stands beside the plain one, never in its place.
                plain = replace(cell, recipes=())
                found.setdefault(plain.id, plain)
                found[cell.id] = cell
            self._check_count(len(found), ("include", index))
        groups: dict[str, dict[object, list[Cell]]] = {name: {} for name in self.matrix.models}
        for cell in self._without_excluded(list(found.values())):
            groups[cell.model].setdefault(cell.preparation, []).append(cell)
        return [cell for model in groups.values() for group in model.values() for cell in group]

    def _cross(self, entry: Include) -> Iterator[Cell]:
        recipes = tuple(self.recipes[name] for name in entry.recipes)
        models = entry.model or list(self.matrix.models)
        listed = entry.listed_or_default() | {"device": entry.device or self.matrix.devices}
        routes = [
            (exporter, backend, axes)
            for exporter in dict.fromkeys(entry.exporter or self.matrix.exporters)
            for backend in dict.fromkeys(entry.backend or self.matrix.backends)
            for axes in _combinations(listed)
            if fits(exporter, backend, axes.device, axes.quantization)
            and all(recipe_fits(recipe, exporter, backend) for recipe in recipes)
        ]
        self._check_count(len(models) * len(routes), ("models",))
        for name, (exporter, backend, axes) in itertools.product(models, routes):
            model = self.matrix.models[name]
            if model.exporters is not None and exporter not in model.exporters:
                continue
            if model.backends is not None and backend not in model.backends:
                continue
            layers: list[Settings] = [self.matrix, self.matrix.backends[backend], model, entry]
            tags = list(dict.fromkeys(tag for layer in layers for tag in layer.tags))
            settings = {
                key: value
                for layer in layers
                for key in ("timeout", "memory", "diagnose", "repair")
                if (value := getattr(layer, key)) is not None
            }
            yield Cell(
                name,
                self.sources[name],
                exporter,
                backend,
                recipes,
                axes,
                tags=tuple(tags if cells.NIGHTLY in tags else [cells.DEFAULT, *tags]),
                exporter_options=self.matrix.exporters[exporter].options,
                backend_options=self.matrix.backends[backend].options,
                tolerances=tuple(layer.tolerance.value() for layer in layers if layer.tolerance),
                **settings,
            )

    def _without_excluded(self, found: Sequence[Cell]) -> Iterator[Cell]:
        by_model: dict[str, list[Exclude]] = defaultdict(list)
        for entry in self.matrix.exclude:
            for model in entry.model or [""]:
                by_model[model].append(entry)
        for cell in found:
            if not any(_excludes(entry, cell) for entry in by_model[""] + by_model[cell.model]):
                yield cell

    def _check_count(self, count: int, location: tuple[str | int, ...]) -> None:
        if count > MAX_CELLS:
            problem = f"the matrix has more than {MAX_CELLS:,} cells. Split it into several files."
            raise self.document.error(location, problem)


def _excludes(entry: Exclude, cell: Cell) -> bool:
    own = vars(cell) | vars(cell.axes)
    return all(values is None or own[key] in values for key, values in entry)


def _combinations(listed: Mapping[str, Sequence[str]]) -> Iterator[Axes]:
    for values in itertools.product(*map(dict.fromkeys, listed.values())):
        yield Axes(**dict(zip(listed, values, strict=True)))
