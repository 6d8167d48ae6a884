"""How far an output may be from eager's. docs/comparison.md gives the reasons for the numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tolerance:
    """A field left as None follows from the precision in which the backend computes."""

    #: Allowed error of an element, as a share of its own size.
    rtol: float | None = None
    #: Further allowed error of an element, as a share of its tensor's typical size.
    atol: float | None = None
    #: Allowed L2 norm of a tensor's error, as a share of the tensor's L2 norm.
    relative_l2: float | None = None
    #: For a quantized model: allowed error against the quantized reference, in steps of the scale.
    steps: float | None = None
    #: Whether a narrow type must keep the float32 model's answers, as under `check` and `ship`.
    floor: bool | None = None
    #: The least SQNR and top-1 agreement that it must keep, in place of that floor's.
    min_sqnr_db: float | None = None
    min_agreement: float | None = None


@dataclass(frozen=True)
class Numerics:
    """What a backend declares about its arithmetic."""

    #: The float type it computes float32 models in.
    precision: str = "float32"
    #: The dtypes that it hands back as others, such as `{"int64": "int32"}`.
    narrows: Mapping[str, str] = field(default_factory=dict)


DEFAULTS: dict[str, dict[str, float]] = {
    "float32": {"rtol": 1e-3, "atol": 1e-4, "relative_l2": 2e-4},
    "float16": {"rtol": 2e-2, "atol": 2e-2, "relative_l2": 1e-2},
    "bfloat16": {"rtol": 1.6e-1, "atol": 1.6e-1, "relative_l2": 8e-2},
}


def limits_for(precision: str, *overrides: Tolerance | None) -> dict[str, float]:
    """The defaults of `precision`, with each override laid over the ones before it."""
    limits = dict(DEFAULTS[precision])
    for override in filter(None, overrides):
        given = {name: getattr(override, name) for name in limits}
        limits |= {name: float(value) for name, value in given.items() if value is not None}
    return limits
