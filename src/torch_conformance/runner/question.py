"""From the arguments of `check` to the matrix that they stand for."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from torch_conformance.contracts import registry
from torch_conformance.contracts.component import Component
from torch_conformance.core.axes import AXES, MODEL_AXES, VALUES
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.record import first_fault
from torch_conformance.core.sizes import parse_range
from torch_conformance.sources.source import LIBRARIES, SAVED_SUFFIX, name_source
from torch_conformance.suite.matrix.cell import fits
from torch_conformance.suite.matrix.loading import absolute_paths
from torch_conformance.suite.matrix.schema import Settings

#: Names of functions that do not tell one model from another.
_SAYS_NOTHING = re.compile(r"(build|create|get|load|make)?_?(model|case)?")


@dataclass(frozen=True)
class Question:
    """Which model to check, and on which routes."""

    source: str
    #: Every one that is registered, where empty.
    exporters: Sequence[str] = ()
    backends: Sequence[str] = ()
    #: By axis, the values to try. An axis that is absent or empty keeps its default.
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Each is `NAME.KEY=VALUE`, or `KEY=VALUE` for every exporter and backend that has the key.
    options: Sequence[str] = ()
    #: As a matrix has them, such as `timeout`. None is the default.
    settings: Mapping[str, Any] = field(default_factory=dict)
    trust_remote_code: bool = False
    reseed: bool = False
    #: By a dimension's name, its size or range as `--size` takes it.
    sizes: Mapping[str, int | str] = field(default_factory=dict)
    #: A text file, or a folder of images or WAV files.
    data: str | os.PathLike[str] | None = None

    def values(self, axis: str) -> list[str]:
        return list(dict.fromkeys(self.axes.get(axis) or [AXES[axis]]))


def model_name(spec: str) -> str:
    """What the model is called in cell ids: its function, its file, or its name in a library."""
    prefix, _, name = spec.partition(":")
    if prefix in LIBRARIES:
        name = Path(name).name
    elif spec.endswith(SAVED_SUFFIX):
        name = Path(spec).stem
    else:
        file, _, name = spec.rpartition(":")
        if _SAYS_NOTHING.fullmatch(name):
            name = Path(file).name.removesuffix(".py")
    return re.sub(r"[^\w.-]|^[.-]", "_", name, flags=re.ASCII) or "model"


def matrix_for(question: Question) -> dict[str, Any]:
    """Raises InputError, before anything is written."""
    try:
        source = name_source(question.source, Path.cwd())
    except ValueError as error:
        raise InputError(str(error)) from None
    for axis in question.axes:
        if axis not in MODEL_AXES:
            raise InputError(unknown_name("axis", axis, MODEL_AXES))
        for value in set(question.values(axis)) - set(VALUES[axis]):
            raise InputError(unknown_name(axis, value, VALUES[axis]))
    exporters, backends = _routes(question)
    options = _options(question.options, exporters | backends)
    model: dict[str, Any] = {"source": source.spec, "folder": str(source.folder)}
    model |= {key: True for key in ("trust_remote_code", "reseed") if getattr(question, key)}
    if question.data is not None:
        try:
            model["data"] = str(source.with_data(os.fspath(question.data)).data)
        except InputError as error:
            raise InputError(f"--data: {error}") from None
    for name, size in question.sizes.items():
        try:
            parse_range(size)
        except ValueError as error:
            raise InputError(f"--size {name}: {error}") from None
        model.setdefault("sizes", {})[name] = size
    matrix = {
        "models": {model_name(source.spec): model},
        "exporters": _section(list(exporters), options),
        "backends": _section(list(backends), options),
        "devices": question.values("device"),
        **_settings(question.settings),
    }
    others = [axis for axis in AXES if axis != "device" and question.values(axis) != [AXES[axis]]]
    if others:
        matrix["include"] = [{axis: question.values(axis) for axis in others}]
    if unwanted := [axis for axis in others if AXES[axis] not in question.values(axis)]:
        matrix["exclude"] = [{axis: AXES[axis]} for axis in unwanted]
    return matrix


Components = dict[str, type[Component]]


def _routes(question: Question) -> tuple[Components, Components]:
    exporters = question.exporters or list(registry.working("exporter"))
    backends = question.backends or list(registry.working("backend"))
    routes = [
        (exporter, backend)
        for exporter in exporters
        for backend in backends
        for device in question.values("device")
        for quantization in question.values("quantization")
        if fits(exporter, backend, device, quantization)
    ]
    for position, named in enumerate((question.exporters, question.backends)):
        for name in set(named) - {route[position] for route in routes}:
            raise InputError(
                f"{name} is on none of these routes: {'; '.join(map(_needs, backends))}."
            )
    return (
        {name: registry.exporter_class(name) for name, _ in routes},
        {name: registry.backend_class(name) for _, name in routes},
    )


def _needs(name: str) -> str:
    backend = registry.backend_class(name)
    kinds = sorted(backend.takes)
    schemes = dict.fromkeys(one for kind in kinds for one in backend.quantizations(kind))
    takes, devices, quantized = map(" or ".join, (kinds, backend.devices, schemes))
    return f"{name} takes {takes}, on {devices}, with quantization {quantized}"


def _options(texts: Sequence[str], components: Components) -> dict[str, Any]:
    """By exporter or backend, its options as a matrix has them."""
    offered = [
        (name, key) for name, kind in components.items() for key in kind.options_type.model_fields
    ]
    given: dict[str, dict[str, Any]] = defaultdict(dict)
    for text in texts:
        wanted, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--option {text}: write NAME.KEY=VALUE, as in onnx.opset=18.")
        takers = [(name, key) for name, key in offered if wanted in (key, f"{name}.{key}")]
        if not takers:
            raise InputError(unknown_name("option", wanted, map(".".join, offered)))
        for name, key in takers:
            try:
                given[name][key] = YAML(typ="safe").load(value)
            except (YAMLError, ValueError):
                raise InputError(f"--option {text}: the value is not valid YAML.") from None
    for name, options in given.items():
        try:
            parsed = components[name].options_type.model_validate(options)
        except ValidationError as error:
            raise InputError(f"--option {name}.{first_fault(error)}.") from None
        options.update(to_jsonable_python(absolute_paths(parsed, Path.cwd())))
    return given


def _section(names: list[str], options: Mapping[str, Any]) -> list[Any]:
    return [{name: {"options": options[name]}} if name in options else name for name in names]


def _settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in settings.items() if value is not None}
    # A user asks whether a narrow file is still their model, and not only whether it is right.
    given["tolerance"] = {"floor": True, **given.get("tolerance", {})}
    try:
        Settings.model_validate(given)
    except ValidationError as error:
        raise InputError(f"--{first_fault(error)}") from None
    return given
