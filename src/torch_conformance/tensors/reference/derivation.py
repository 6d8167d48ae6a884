"""Making more input sets out of the only one that a model gives."""

import traceback
from dataclasses import dataclass, field, replace

import torch

from torch_conformance.core.messages import describe
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.outputs import tensors_by_path
from torch_conformance.tensors.comparison.tensors import all_same, dense, is_inexact
from torch_conformance.tensors.reference.eager import Eager, Tensors
from torch_conformance.tensors.reference.observation import Observation
from torch_conformance.tensors.reference.ties import with_ties
from torch_conformance.tensors.reference.variations import DIRECTIONS, variations

LABEL = "derived input set"
#: A model with more inputs than this has them varied in as many groups.
MAX_GROUPS = 6


class Rejected(Exception):
    """The model does not take these inputs. The text says why."""


def accepted(eager: Eager, given: Call, inputs: Tensors, label: str) -> Call:
    """The call, if these inputs are as valid for the model as the `given` ones."""
    seen = Observation() if eager.observation else None
    try:
        wanted = replace(given, label=label, inputs=inputs, given=False)
        [call] = with_ties(eager, eager.replay([wanted], seen))
    except Exception as error:
        traceback.print_exception(error, limit=0)
        raise Rejected(f"eager PyTorch rejects it ({describe(error)})") from error
    if seen and eager.observation and (broken := seen.undefined - eager.observation.undefined):
        raise Rejected(f"its result is not defined: {min(broken)}")
    (nan, peak), (given_nan, given_peak) = _extent(call), _extent(given)
    if nan > given_nan or peak > 1e4 * max(given_peak, 1.0):
        raise Rejected("it takes the model out of its domain, to NaN or infinity")
    outputs = tensors_by_path(call.expected)
    if any(tie.keys is None and not is_inexact(outputs[path]) for path, tie in call.ties.items()):
        raise Rejected("its result depends on the order of equal values in a sort")
    return replace(call, ties={})


def _extent(call: Call) -> tuple[bool, float]:
    """Whether a float result has a NaN, and the largest value: a mask may add negative ones."""
    floats = [dense(one).real for one in call.results() if is_inexact(one) and one.numel()]
    peaks = (float(one.double().nan_to_num(0, torch.inf, 0).max()) for one in floats)
    return any(one.isnan().any() for one in floats), max(peaks, default=0.0)


@dataclass
class Derivation:
    """The sets derived from one call, with all inputs varied together and then each alone."""

    eager: Eager
    given: Call
    calls: list[Call] = field(default_factory=list)
    #: Why the last set was dropped.
    rejection: str = "the model has no input that can be changed"

    def __post_init__(self) -> None:
        count = len(self.given.inputs)
        seen = self.eager.observation
        directions, groups = DIRECTIONS, min(count, MAX_GROUPS) if count > 1 else 0
        if seen and seen.costly:
            directions, groups = 1 if all(map(is_inexact, self.given.inputs)) else 2, 0
        for direction in range(DIRECTIONS):
            if direction < directions or not any(map(self._moves, self.calls)):
                self._add(self._varied(range(count), direction, LABEL), direction)
        # Alone, since one input may hide another, as a mask hides what is under it.
        for group in range(groups):
            positions = range(count * group // groups, count * (group + 1) // groups)
            label = f"{LABEL}: {self.given.input_name(positions[0])} changed"
            for direction in range(DIRECTIONS):
                call = self._varied(positions, direction, label)
                if call and self._moves(call):
                    self._add(call, direction)
                    break

    def _moves(self, call: Call) -> bool:
        return not all_same(call.results(), self.given.results())

    def _add(self, call: Call | None, direction: int) -> None:
        if call and not any(all_same(call.inputs, other.inputs) for other in self.calls):
            self.calls.append(replace(call, extreme=direction == DIRECTIONS - 1))

    def _varied(self, positions: range, direction: int, label: str) -> Call | None:
        """Each of these inputs with the boldest of its variations that the model takes."""
        inputs = list(self.given.inputs)
        options = {at: variations(inputs[at], direction, at + 1) for at in positions}
        boldest = {at: one for at in positions if (one := next(options[at], None)) is not None}
        if len(boldest) > 1 and (call := self._tried(inputs, boldest, label)):
            return call
        found = None
        for at, first in list(boldest.items())[: 4 * MAX_GROUPS]:
            for option in (first, *options[at]):
                if call := self._tried(found.inputs if found else inputs, {at: option}, label):
                    found = call
                    break
        return found

    def _tried(self, inputs: Tensors, changed: dict[int, torch.Tensor], label: str) -> Call | None:
        tensors = [changed.get(at, tensor) for at, tensor in enumerate(inputs)]
        try:
            return accepted(self.eager, self.given, tensors, label)
        except Rejected as rejection:
            self.rejection = str(rejection)
            return None
