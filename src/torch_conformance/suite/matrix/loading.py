"""Reading matrix.yaml, and checking every name in it."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch_conformance.contracts import registry
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core.bundled import bundled_suite
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.functions import anchor_function, split_function
from torch_conformance.core.yamlfile import Document, Location, read_document
from torch_conformance.sources.ops.catalog import EVERY_OP
from torch_conformance.sources.source import Source, name_source
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.expansion import Expansion
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.op_cells import op_cells
from torch_conformance.suite.matrix.schema import BackendSection, ExporterSection, MatrixFile

MATRIX_NAME = "matrix.yaml"


@dataclass(frozen=True)
class Matrix:
    file: Path
    cells: list[Cell]
    backends: list[str]
    #: The built-in recipes, and the file's own.
    recipes: dict[str, Recipe]
    #: The op suite has only the routes that were asked for, and the ops of the installed torch.
    of_ops: bool = False

    def digest(self) -> str:
        """Of this file, and the files of models and recipes that it names."""
        specs = {cell.source.spec for cell in self.cells}
        specs |= {recipe.function for recipe in self.recipes.values()}
        named = sorted({Path(split_function(spec)[0]) for spec in specs})
        contents = (file.read_bytes() for file in (self.file, *named) if file.is_file())
        return hashlib.sha256(b"".join(contents)).hexdigest()


def default_matrix() -> Path:
    """matrix.yaml in the working folder, or else the bundled one."""
    here = (Path(MATRIX_NAME), Path("matrix.yml"))
    return next((file for file in here if file.exists()), bundled_suite() / MATRIX_NAME)


def load_matrix(file: Path, asked: Filters | None = None) -> Matrix:
    """The bundled matrix and the op suite also take the installed backends that are `asked` for."""
    document = read_document(file)
    matrix = document.parse(MatrixFile)
    asked = asked or Filters()
    of_ops = any(model.source == EVERY_OP for model in matrix.models.values())
    if of_ops or file.resolve() == bundled_suite() / MATRIX_NAME:
        for name in asked.named("backend"):
            registry.backend_class(name)
            matrix.backends.setdefault(name, BackendSection())
        for name in asked.named("exporter"):
            registry.exporter_class(name)
            matrix.exporters.setdefault(name, ExporterSection())
    _check_components(document, matrix)
    recipes = _recipes(document, matrix)
    _check_selectors(document, matrix, recipes)
    cells = Expansion(document, matrix, _sources(document, matrix), recipes).cells()
    if of_ops:
        cells = op_cells(cells, asked)
    elif any("dtype" in x.axes.changed_axes() and not x.source.whole_op for x in cells):
        raise document.error(("include",), "only the op suite has the axis `dtype`. Remove it.")
    if not cells:
        takes = (
            f"{name} takes {' or '.join(sorted(registry.backend_class(name).takes))}"
            for name in matrix.backends
        )
        raise document.error(
            ("backends",),
            "the matrix has no cell. It needs a model, and an exporter that fits a backend "
            f"({'; '.join(takes)}).",
        )
    backends = (of_ops and asked.named("backend")) or list(matrix.backends)
    return Matrix(file, cells, backends, recipes, of_ops)


def check_names(
    document: Document,
    location: Location,
    kind: str,
    names: Iterable[str] | None,
    valid: Collection[str],
) -> None:
    for name in names or ():
        if name not in valid:
            raise document.error((*location, name), unknown_name(kind, name, valid))


def _check_components(document: Document, matrix: MatrixFile) -> None:
    for kind, sections, find in (
        ("exporter", matrix.exporters, registry.exporter_class),
        ("backend", matrix.backends, registry.backend_class),
    ):
        check_names(document, (f"{kind}s",), kind, sections, registry.entries(kind))
        for name, section in sections.items():
            location = (f"{kind}s", name, "options")
            options = document.validate(find(name).options_type, section.options, location)
            section.options |= absolute_paths(options, document.file.parent)


def absolute_paths(options: Options, folder: Path) -> dict[str, Any]:
    """Those of the given options that hold paths, which are relative to `folder`."""
    given = {key: value for key, value in options if key in options.model_fields_set}
    return {key: _anchored(value, folder) for key, value in given.items() if _holds_paths(value)}


def _holds_paths(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, Path) for item in items)


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        return (folder / value.expanduser()).resolve()
    return [_anchored(item, folder) for item in value] if isinstance(value, list | tuple) else value


def _check_selectors(document: Document, matrix: MatrixFile, recipes: Collection[str]) -> None:
    for name, model in matrix.models.items():
        for key in ("exporters", "backends"):
            location: Location = ("models", name, key)
            check_names(document, location, key[:-1], getattr(model, key), getattr(matrix, key))
    for section, entries in (("include", matrix.include), ("exclude", matrix.exclude)):
        for index, entry in enumerate(entries):
            for key in ("model", "exporter", "backend"):
                valid = getattr(matrix, f"{key}s")
                check_names(document, (section, index, key), key, getattr(entry, key), valid)
    for index, include in enumerate(matrix.include):
        check_names(document, ("include", index, "recipes"), "recipe", include.recipes, recipes)


def _sources(document: Document, matrix: MatrixFile) -> dict[str, Source]:
    sources = {}
    for name, model in matrix.models.items():
        folder = document.file.parent / Path(model.folder).expanduser()
        if not folder.is_dir():
            raise document.error(("models", name, "folder"), f"{folder} is not a folder.")
        try:
            source = name_source(
                model.source, folder, trust_remote_code=model.trust_remote_code, reseed=model.reseed
            )
        except ValueError as error:
            raise document.error(("models", name, "source"), str(error)) from None
        try:
            source = source.with_data(model.data) if model.data else source
        except InputError as error:
            raise document.error(("models", name, "data"), str(error)) from None
        sources[name] = replace(source, sizes=tuple(model.sizes.items()))
    return sources


def _recipes(document: Document, matrix: MatrixFile) -> dict[str, Recipe]:
    """Every recipe by the name that the file may use for it."""

    def anchored(spec: str, location: Location) -> str:
        try:
            return anchor_function(spec, document.file.parent)
        except ValueError as error:
            raise document.error(location, str(error)) from None

    recipes = dict(registry.recipes())
    for name, section in matrix.recipes.items():
        if name in recipes:
            problem = f"'{name}' is the name of an installed recipe. Give yours another."
            raise document.error(("recipes", name), problem)
        function = anchored(section.source, ("recipes", name, "source"))
        recipes[name] = Recipe(
            name, section.point, function, section.summary, tuple(section.removes)
        )
    for index, entry in enumerate(matrix.include):
        for spec in entry.recipes:
            if spec not in recipes and (installed := registry.find_recipe(spec)):
                recipes[spec] = installed
            if ":" not in spec or spec in recipes:
                continue
            location = ("include", index, "recipes", spec)
            recipe = Recipe(split_function(spec)[1], Point.MODULE, anchored(spec, location))
            if recipes.setdefault(recipe.name, recipe) != recipe:
                problem = f"two recipes are called '{recipe.name}'. Name one under `recipes:`."
                raise document.error(location, problem)
            recipes[spec] = recipe
    return recipes
