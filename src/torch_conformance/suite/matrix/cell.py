"""One model on one route, with all that is needed to run it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torch_conformance.contracts import registry
from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.exporter import Exporter
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.axes import Axes
from torch_conformance.core.record import CellKey
from torch_conformance.sources.source import Source

DEFAULT_TIMEOUT = 600.0
DEFAULT_MEMORY = 8 << 30
NIGHTLY = "nightly"
#: The tag of every cell that is not tagged `nightly`.
DEFAULT = "default"


@dataclass(frozen=True)
class Cell:
    model: str
    source: Source
    exporter: str
    backend: str
    recipes: tuple[Recipe, ...] = ()
    axes: Axes = field(default_factory=Axes)
    tags: tuple[str, ...] = (DEFAULT,)
    exporter_options: Mapping[str, Any] = field(default_factory=dict)
    backend_options: Mapping[str, Any] = field(default_factory=dict)
    #: Later ones are laid over earlier ones.
    tolerances: tuple[Tolerance, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    #: Whether a failure is searched for its blockers.
    diagnose: bool = True
    #: Whether recipes are searched for, if it fails.
    repair: bool = False
    #: Whether its large files stay, if it does not fail.
    keep_files: bool = False
    #: Whether only real samples may calibrate it, as for a file that is shipped.
    real_calibration: bool = False

    @functools.cached_property
    def id(self) -> str:
        recipes = "".join(f"+{recipe.name}" for recipe in self.recipes)
        axes = "".join(f":{axis}={value}" for axis, value in self.axes.changed_axes().items())
        return f"{self.model}/{self.exporter}/{self.backend}{recipes}{axes}"

    @property
    def key(self) -> CellKey:
        return CellKey(
            cell=self.id,
            model=self.model,
            exporter=self.exporter,
            backend=self.backend,
            **vars(self.axes),
            recipes=[recipe.name for recipe in self.recipes],
            tags=list(self.tags),
        )

    @property
    def preparation(self) -> tuple[Any, ...]:
        """Cells that agree on this share one build, reference and export."""
        before_export = self.recipes_at(Point.MODULE)
        if registry.exporter_class(self.exporter).starts_from:
            before_export += self.recipes_at(Point.PROGRAM)
        if self.axes.precision != "float32":
            before_export += self.recipes_at(Point.NARROWING)
        export = (self.exporter, repr(self.exporter_options))
        return (self.source, export, self.axes, before_export, self.timeout, self.memory)

    @property
    def narrowing(self) -> Narrowing:
        plan = Narrowing(self.axes.precision, self.axes.quantization)
        for recipe in self.recipes_at(Point.NARROWING):
            plan = recipe.apply(plan)
        return plan

    @property
    def eager_precision(self) -> str:
        """The type that the module is cast to. In mixed precision, only its graph is narrowed."""
        return "float32" if self.narrowing.mixed_precision else self.axes.precision

    def recipes_at(self, point: Point) -> tuple[Recipe, ...]:
        return tuple(recipe for recipe in self.recipes if recipe.point is point)

    def new_exporter(self) -> Exporter:
        kind = registry.exporter_class(self.exporter)
        return kind(kind.options_type.model_validate(self.exporter_options))

    def new_backend(self) -> Backend:
        kind = registry.backend_class(self.backend)
        return kind(kind.options_type.model_validate(self.backend_options))


def fits(exporter: str, backend: str, device: str = "cpu", quantization: str = "none") -> bool:
    """Whether the backend takes what the exporter makes, on the device and so quantized."""
    taker, kind = registry.backend_class(backend), registry.exporter_class(exporter).makes
    return (
        kind in taker.takes
        and device in taker.devices
        and quantization in taker.quantizations(kind)
    )


def recipe_fits(recipe: Recipe, exporter: str, backend: str) -> bool:
    maker = registry.exporter_class(exporter)
    needs_program = recipe.point is Point.PROGRAM or recipe.name == "mixed-precision"
    if needs_program and maker.makes != "export" and not maker.starts_from:
        return False
    return not recipe.backends or backend in recipe.backends


def with_recipes(cell: Cell, names: Sequence[str], known: Mapping[str, Recipe]) -> Cell:
    """The cell with these recipes, each of which is `known` or installed, in place of its own."""
    recipes = (known.get(name) or registry.find_recipe(name) for name in names)
    return replace(cell, recipes=tuple(filter(None, recipes)), repair=False)
