"""Making more input sets out of a model's first."""

import contextlib
import functools
import math
from dataclasses import dataclass, field, replace

import torch

from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import all_same
from torch_conformance.tensors.reference.acceptance import Rejected, accepted
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager, Tensors
from torch_conformance.tensors.reference.observation import Observation, Outcomes
from torch_conformance.tensors.reference.variations import (
    DIRECTIONS,
    FIRST_EXTREME,
    FLAT,
    ORDINARY,
    is_mask,
    scaled,
    variations,
)

LABEL = "derived input set"
#: A model with more inputs than this has them varied in as many groups.
MAX_GROUPS = 6
#: How many scales are tried to reach the other side of comparisons, and how many become calls.
MAX_SCALES = 24
MAX_AIMED = 6
MAX_OPS = 3000
MAX_MARKERS = 2


@dataclass
class Derivation:
    """The sets derived from one call, with all inputs varied together and then each alone."""

    eager: Eager
    given: Call
    domain: Domain
    calls: list[Call] = field(default_factory=list)
    #: Why the last set was dropped.
    rejection: str = "the model has no input that can be changed"
    #: What the comparisons of floats came to in the calls so far.
    _outcomes: Outcomes = field(default_factory=set)

    def __post_init__(self) -> None:
        count = len(self.given.inputs)
        for direction in range(ORDINARY):
            self._add(self._varied(range(count), direction, LABEL))
        # Alone, since one input may hide another, as a mask hides what is under it.
        groups = min(count, MAX_GROUPS) if count > 1 else 0
        for group in range(groups):
            positions = range(count * group // groups, count * (group + 1) // groups)
            label = f"{LABEL}: {self.given.input_name(positions[0])} changed"
            for direction in range(ORDINARY):
                call = self._varied(positions, direction, label)
                if call and not all_same(call.results(), self.given.results()):
                    self._add(call)
                    break
        for direction in range(ORDINARY, DIRECTIONS):
            self._add(self._varied(range(count), direction, LABEL))
        for direction in FLAT if (seen := self.eager.observation) and seen.minds_zero else ():
            self._add(self._varied(range(count), direction, f"{LABEL} with flat areas"))
        self._aim_at_branches()
        self._plant_markers()
        self._change_layouts()

    def _add(self, call: Call | None) -> None:
        if call and not any(all_same(call.inputs, one.inputs) for one in (self.given, *self.calls)):
            self.calls.append(call)

    def _varied(self, positions: range, direction: int, label: str) -> Call | None:
        """Each of these inputs with the boldest of its variations that the model takes."""
        inputs, extreme = list(self.given.inputs), direction >= FIRST_EXTREME
        spans, seen = self.domain.values, self.eager.observation
        vary = functools.partial(variations, cautious=seen is None or seen.custom)
        options = {at: vary(inputs[at], direction, at + 1, spans.get(at)) for at in positions}
        boldest = {at: one for at in positions if (one := next(options[at], None)) is not None}
        if len(boldest) > 1 and (call := self._tried(inputs, boldest, label, extreme)):
            return call
        found = None
        for at, first in list(boldest.items())[: 4 * MAX_GROUPS]:
            for option in (first, *options[at]):
                if call := self._tried(
                    found.inputs if found else inputs, {at: option}, label, extreme
                ):
                    found = call
                    break
        return found

    def _tried(
        self, inputs: Tensors, changed: dict[int, torch.Tensor], label: str, extreme: bool
    ) -> Call | None:
        tensors = [changed.get(at, tensor) for at, tensor in enumerate(inputs)]
        if extreme:
            at = next(iter(changed))
            label = with_span(label, self.given.input_name(at), changed[at])
        seen = Observation()
        try:
            call = accepted(self.eager, self.given, tensors, label, extreme=extreme, seen=seen)
        except Rejected as rejection:
            self.rejection = str(rejection)
            return None
        self._outcomes |= seen.outcomes
        return call

    def _aim_at_branches(self) -> None:
        """Scale the floats so that a comparison which has always had one result has the other."""
        if (seen := self.eager.observation) is None:
            return
        self._outcomes |= seen.outcomes
        tried: set[float] = set()
        most, inputs = len(self.calls) + MAX_AIMED, self.given.inputs
        for site, ratio in sorted(seen.thresholds.items(), key=lambda x: x[0] not in seen.branches):
            # No exporter bakes in a comparison of many numbers, so few ops are spent on those.
            if site not in seen.branches and len(tried) * seen.ops > MAX_OPS:
                return
            root = abs(ratio) ** 0.5
            near = (1.1 * ratio, 0.9 * ratio, 1.1 * root, -1.1 * root, 0.9 * root)
            for factor in (*near, 0.0, -1.0, 100 * ratio, -100 * ratio, ratio / 100):
                settled = {(site, False), (site, True)} <= self._outcomes
                if settled or len(tried) == MAX_SCALES or len(self.calls) == most:
                    break
                if factor in tried:
                    continue
                tried.add(factor)
                changed = {
                    at: one
                    for at, tensor in enumerate(inputs)
                    if (one := scaled(tensor, factor, self.domain.values.get(at))) is not None
                }
                known = len(self._outcomes)
                call = self._tried(inputs, changed, LABEL, extreme=True) if changed else None
                self._add(call if len(self._outcomes) > known else None)

    def _plant_markers(self) -> None:
        """A model that looks for a value, such as -999 or NaN for a missing one, gets some."""
        seen, inputs = self.eager.observation, self.given.inputs
        for at, tensor in enumerate(inputs[:MAX_GROUPS] if seen else ()):
            if not seen or tensor.layout != torch.strided or not tensor.numel() or is_mask(tensor):
                continue
            floats = tensor.is_floating_point()
            low, high = self.domain.values.get(at, (-math.inf, math.inf))
            markers = [x for x in seen.markers[floats] if low <= x <= high and abs(x) < 2**31]
            markers += [math.nan] if floats and seen.expects_nan and math.isinf(low) else []
            places = torch.arange(tensor.numel(), device=tensor.device).reshape(tensor.shape)
            for marker in markers[-MAX_MARKERS:] if not tensor.is_complex() else ():
                with contextlib.suppress(RuntimeError):
                    # In the first column too, which a decoder tests for the end of its text.
                    where = (places % 7 == 1) | (places % [1, *tensor.shape][-1] == 0)
                    changed = {at: tensor.masked_fill(where, marker)}
                    self._add(
                        self._tried(inputs, changed, f"{LABEL} with {marker:g}", extreme=True)
                    )

    def _change_layouts(self) -> None:
        """The first set again, as a decoded photograph or a transposed array lies in memory."""
        inputs = self.given.inputs
        layouts = {
            at: (0, *range(2, one.ndim), 1) if one.ndim > 2 else (1, 0)
            for at, one in enumerate(inputs)
            if one.layout == torch.strided and sum(size > 1 for size in one.shape) > 1
            if at not in self.given.written
        }
        if layouts:
            label = f"{LABEL}: the first set, not contiguous in memory"
            try:
                self.calls.append(
                    accepted(self.eager, replace(self.given, layouts=layouts), inputs, label)
                )
            except Rejected as rejection:
                self.rejection = str(rejection)


def with_span(label: str, name: str, tensor: torch.Tensor) -> str:
    """The label of an extreme call says what the user may rule out with `Case.values`."""
    values = (tensor.abs() if tensor.is_complex() else tensor).double()
    finite = values[values.isfinite()]
    if not finite.numel():
        return label
    digits = ".3g" if tensor.is_floating_point() or tensor.is_complex() else ".0f"
    return f"{label}, {name} from {finite.min():{digits}} to {finite.max():{digits}}"
