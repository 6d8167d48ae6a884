"""How much of the float32 model a narrow file must keep. docs/quantization.md has the figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from torch_conformance.contracts.flattening import Path, path_name
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.quantization.fidelity import Meter
from torch_conformance.quantization.noise import decibels

#: By narrow type: the SQNR in dB of any output, that of class scores whose predictions are
#: tested, and the share of the model's sure predictions that must stay.
DEFAULTS = {
    "int8": (20.0, 12.0, 0.98),
    "int8-weights": (20.0, 12.0, 0.98),
    "int4-weights": (12.0, 12.0, 0.95),
    "bfloat16": (20.0, 20.0, 0.98),
    "float16": (35.0, 35.0, 0.98),
}
#: A single channel may be this many dB below its output's floor.
CHANNEL_DB = 6.0
#: With fewer sure predictions than this, their agreement says too little to lower a floor.
ENOUGH_PREDICTIONS = 5
#: An index says nothing of how near the runner-up was, so more of those may change.
EXACT_AGREEMENT = 0.95
#: Where only predictions changed, a search takes away this many dB of noise at a time.
STEP_DB = 2.0


def setting_of(tolerances: Sequence[Tolerance | None], name: str) -> Any:
    """A field of `Tolerance`, from the last one that sets it."""
    values = (getattr(tolerance, name, None) for tolerance in reversed(tolerances))
    return next((value for value in values if value is not None), None)


def own_floors(tolerances: Sequence[Tolerance | None]) -> dict[str, float]:
    """Those that the user has set."""
    given = {name: setting_of(tolerances, name) for name in ("min_sqnr_db", "min_agreement")}
    return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Floor:
    """Each is None where nothing is asked."""

    sqnr_db: float | None = None
    scores_sqnr_db: float | None = None
    sure_agreement: float | None = None
    exact_agreement: float | None = None
    #: Of all predictions, sure or not. Only a user sets it.
    agreement: float | None = None

    @classmethod
    def of(cls, narrow_type: str, tolerances: Sequence[Tolerance | None]) -> Self | None:
        sqnr, agreement = (setting_of(tolerances, x) for x in ("min_sqnr_db", "min_agreement"))
        if not setting_of(tolerances, "floor"):
            unset = sqnr is None and agreement is None
            return None if unset else cls(sqnr, sqnr, None, agreement, agreement)
        any_output, scores, sure = DEFAULTS[narrow_type]
        ratios = (any_output, scores) if sqnr is None else (sqnr, sqnr)
        shares = (sure, EXACT_AGREEMENT, None) if agreement is None else (None, *[agreement] * 2)
        return cls(*ratios, *shares)

    def _ratios(self, meter: Meter) -> Iterator[tuple[float, float, str]]:
        """For each output and its worst channel: the noise over the variance, and the floor."""

        def floor_of(path: Path) -> float:
            tested = meter.sure_predictions[path] >= ENOUGH_PREDICTIONS
            return (self.scores_sqnr_db if tested else self.sqnr_db) or 0.0

        for ratio, path in meter.outputs():
            yield ratio, floor_of(path), path_name(path)
        for ratio, path, name in meter.channels():
            yield ratio, floor_of(path) - CHANNEL_DB, name

    def noise(self, meter: Meter) -> float:
        """The worst noise as a multiple of what is allowed. Independent noises add up in it."""
        return max((x * 10 ** (floor / 10) for x, floor, _ in self._ratios(meter)), default=0.0)

    def shortfall(self, meter: Meter) -> str | None:
        """The first floor that is missed, in words."""
        found = meter.record("")
        if self.sqnr_db is not None and self.noise(meter) > 1:
            ratio, floor, name = min(self._ratios(meter), key=lambda x: decibels(x[0]) - x[1])
            return f"the SQNR of {name} is {decibels(ratio):g} dB, and the floor {floor:g}"
        for what, share, least in (
            ("the model's sure predictions", found.sure_agreement, self.sure_agreement),
            ("the predictions", found.agreement, self.agreement),
            ("the integer outputs and sizes", found.exact_agreement, self.exact_agreement),
        ):
            if share is not None and least is not None and share < least:
                return f"{share:.1%} of {what} are kept, and the floor is {least:.1%}"
        if self.agreement is not None and found.agreement is found.exact_agreement is None:
            return "`min_agreement` is set, but this model has no predictions to hold to it"
        return None

    def margin_db(self, meter: Meter) -> float:
        """How far the file is above the floor. Under 0, how much noise a search must remove."""
        margin = decibels(self.noise(meter))
        return min(margin, -STEP_DB) if margin >= 0 and self.shortfall(meter) else margin
