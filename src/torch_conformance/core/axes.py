"""The table of axes: the settings, beside its model, route and recipes, that make a cell."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from torch_conformance.core.yamlfile import Section, Several


def _axis(*values: str, description: str) -> Any:
    """The first value is the default."""
    # Not a Literal, since a run of a later release may hold a value that this one lacks.
    return Field(values[0], examples=list(values), description=description)


class Axes(BaseModel):
    """A value for each axis. A field added here becomes part of ids, records, the keys of matrices
    and manifests, and the dashboard. Add it last: ids list the axes in this order."""

    model_config = ConfigDict(frozen=True)

    device: str = _axis("cpu", "cuda", description="Where the model runs.")
    precision: str = _axis(
        "float32", "float16", "bfloat16", description="The float type of weights and inputs."
    )
    shapes: str = _axis("static", "dynamic", description="Whether the inputs' sizes may vary.")
    quantization: str = _axis(
        "none",
        "int8",
        "int8-weights",
        "int4-weights",
        description="What is turned into integers: weights and activations, or weights alone.",
    )
    dtype: str = _axis(
        "float", "int64", "bool", description="In the op suite: the type of an op's operands."
    )

    def axis_values(self) -> tuple[str, ...]:
        return tuple(getattr(self, name) for name in AXES)

    def changed_axes(self) -> dict[str, str]:
        """Those that are not at their default."""
        return {name: getattr(self, name) for name in AXES if getattr(self, name) != AXES[name]}


#: By axis: its default, and all its values.
AXES: dict[str, str] = {name: field.default for name, field in Axes.model_fields.items()}
VALUES: dict[str, list[str]] = {name: one.examples or [] for name, one in Axes.model_fields.items()}
#: Those that any model has.
MODEL_AXES = [name for name in AXES if name != "dtype"]

_LISTS: dict[str, Any] = {
    name: (Several[Literal[tuple(values)]] | None, None)  # type: ignore[misc]
    for name, values in VALUES.items()
}


class AxisLists(create_model("_Lists", __base__=Section, **_LISTS)):  # type: ignore[misc]
    """The keys by which a YAML entry lists values for any axis."""

    def listed_or_default(self) -> dict[str, list[str]]:
        return {name: getattr(self, name) or [default] for name, default in AXES.items()}
