"""The keys of matrix.yaml. Stored by users: add keys with defaults, never rename or remove."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

from torch_conformance.contracts.recipe import Point
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.axes import VALUES, AxisLists
from torch_conformance.core.sizes import Range, parse_range
from torch_conformance.core.yamlfile import Section, Several

if TYPE_CHECKING:
    Device = str
else:
    Device = Literal[tuple(VALUES["device"])]


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ValueError(
            f"'{name}' cannot be part of a cell's id. Use letters, digits, '_', '-' and '.'."
        )
    return name


def _check_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"this release reads version 1, not {version}. Upgrade torch-conformance.")
    return version


def _check_memory(size: ByteSize) -> ByteSize:
    if size < 1 << 20:
        raise ValueError(f"{int(size)} bytes is too little. Give a unit, as in 8GiB.")
    return size


def _source_alone(value: Any) -> Any:
    return {"source": value} if isinstance(value, str) else value


def _by_name(value: Any) -> Any:
    """Read one name, a list of names or a mapping, as a mapping from names to settings."""
    if isinstance(value, dict):
        return value
    named: dict[str, Any] = {}
    for item in value if isinstance(value, list) else [value]:
        for name, settings in item.items() if isinstance(item, dict) else [(str(item), None)]:
            if name in named:
                raise ValueError(f"'{name}' is listed twice. Remove one.")
            named[name] = settings
    return named


Name = Annotated[str, AfterValidator(check_name)]
Version = Annotated[int, AfterValidator(_check_version)]
Share = Annotated[float, Field(ge=0)]


class ToleranceSection(Section):
    rtol: Share | None = None
    atol: Share | None = None
    relative_l2: Share | None = None
    steps: Share | None = None
    floor: bool | None = None
    min_sqnr_db: float | None = None
    min_agreement: Annotated[float, Field(ge=0, le=1)] | None = None

    def value(self) -> Tolerance:
        return Tolerance(**vars(self))


class Settings(Section):
    """What the whole matrix, a backend, a model and an `include` entry may each set."""

    tags: Several[Name] = []
    timeout: Annotated[float, Field(gt=0)] | None = None
    memory: Annotated[ByteSize, AfterValidator(_check_memory)] | None = None
    tolerance: ToleranceSection | None = None
    diagnose: bool | None = None
    repair: bool | None = None


class ModelSection(Settings):
    source: str
    exporters: Several[str] | None = None
    backends: Several[str] | None = None
    trust_remote_code: bool = False
    #: Check it with seeded weights under which every layer matters.
    reseed: bool = False
    #: By a dimension's name, its one size or its range: `16`, or `"1:512"`.
    sizes: dict[str, Annotated[Range, BeforeValidator(parse_range)]] = {}
    #: Real inputs, relative to `folder`: a text file, or a folder of images or WAV files.
    data: str | None = None
    #: What `source` is relative to, and where the model is built. By default, this file's folder.
    folder: str = "."


class ExporterSection(Section):
    options: dict[str, Any] = {}


class BackendSection(Settings):
    options: dict[str, Any] = {}


class RecipeSection(Section):
    source: str
    point: Point = Point.MODULE
    summary: str = ""
    removes: Several[str] = []


class Include(AxisLists, Settings):
    model: Several[str] | None = None
    exporter: Several[str] | None = None
    backend: Several[str] | None = None
    recipes: Several[str] = []


class Exclude(AxisLists):
    model: Several[str] | None = None
    exporter: Several[str] | None = None
    backend: Several[str] | None = None


class MatrixFile(Settings):
    version: Version = 1
    models: dict[Name, Annotated[ModelSection, BeforeValidator(_source_alone)]]
    exporters: Annotated[dict[str, ExporterSection], BeforeValidator(_by_name)]
    backends: Annotated[dict[str, BackendSection], BeforeValidator(_by_name)]
    devices: Several[Device] = VALUES["device"]
    recipes: dict[Name, Annotated[RecipeSection, BeforeValidator(_source_alone)]] = {}
    include: Several[Include] = []
    exclude: Several[Exclude] = []
