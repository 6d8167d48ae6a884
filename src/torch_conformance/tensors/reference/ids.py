"""Calls whose integers reach all that the model takes, such as every row of an embedding."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch

from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import is_inexact
from torch_conformance.tensors.reference.acceptance import Rejected, accepted
from torch_conformance.tensors.reference.derivation import LABEL, with_span
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.flow import Flow, Lookup
from torch_conformance.tensors.reference.observation import Observation
from torch_conformance.tensors.reference.variations import is_mask, unmasked

#: Integers that no table bounds are tried up to each of these. The third is past what float32
#: holds exactly, and the last, for hashes and timestamps, past 32 bits.
MAGNITUDES = (300, 30_000, 30_000_000, 1 << 40)
#: A table is swept in as many calls as take these ops and multiplications, within these counts.
MAX_OPS = 3000
MAX_WORK = 2e10
MIN_CALLS, MAX_CALLS = 2, 256
MAX_INPUTS = 8


@dataclass
class Ids:
    eager: Eager
    #: The call whose integers are replaced.
    base: Call
    domain: Domain
    #: With the ends of each table, and the magnitudes of the integers that have none.
    calls: list[Call] = field(default_factory=list)
    #: With the rest of each table.
    sweep: list[Call] = field(default_factory=list)

    def __post_init__(self) -> None:
        positions = [
            at
            for at, one in enumerate(self.base.inputs)
            if one.numel() and one.layout == torch.strided and not one.is_quantized
            if not is_inexact(one) and one.dtype != torch.bool
        ]
        if not positions or self.eager.observation is None:
            return
        flow = Flow()
        with self.eager.restoring():
            self.eager.followed(self.base, flow, flow.mark)
        spans = {}
        for at in positions[:MAX_INPUTS]:
            tables = [one for one in flow.lookups if at in one.origins and one.indices.numel()]
            if span := self._span(at, tables, hashed=at in flow.divided):
                spans[at] = span
        if spans:
            self._sweep(spans)

    def _span(self, at: int, tables: Sequence[Lookup], *, hashed: bool) -> tuple[int, int] | None:
        """The values to sweep. For an input that no table bounds, it adds calls of its own."""
        given = self.base.inputs[at].long()
        limits = torch.iinfo(self.base.inputs[at].dtype)
        low, high = self.domain.values.get(at, (-math.inf, math.inf))
        low, high = math.ceil(max(low, limits.min)), math.floor(min(high, limits.max))
        least, most = max(low, min(0, int(given.min()))), int(given.max())
        direct = [one.rows - 1 for one in tables if _holds_the_same(one.indices, given)]
        # Zeros and ones may also be counts that happen to be small.
        is_flag = tables or "mask" in self.base.input_name(at).lower() or limits.bits == 8
        if is_mask(given) and is_flag and not direct and at not in self.domain.values:
            return None
        if low < least and (call := self._reaching(at, max(low, -most - 1), -1)):
            self.calls.append(call)
        if direct:
            return least, min(high, *direct)

        largest, bounded = None, False
        sizes = MAGNITUDES if hashed else MAGNITUDES[:-1]
        declared = [high] if at in self.domain.values else []
        for size in sorted({min(size, high) for size in (*sizes, *declared)}):
            if size <= most:
                continue
            if (call := self._reaching(at, least, size)) is None:
                bounded = True
                break
            # A backend that narrows integers may refuse the last, and be wrong on the one before.
            self.calls += [largest] if largest and size > 1 << 31 else []
            largest, most = call, size
        self.calls += [largest] if largest else []
        if not tables:
            return None
        # The ids may be shifted on their way, as when several fields share one table.
        ends = {one.rows - 1 - int(one.indices.max()) + int(given.max()) for one in tables}
        if not bounded:
            return least, min(high, max(one.rows for one in tables) - 1)
        fitting = (end for end in sorted(ends, reverse=True)[:4] if most < end <= high)
        return least, next((end for end in fitting if self._reaching(at, least, end)), most)

    def _reaching(self, at: int, low: int, high: int) -> Call | None:
        """A call with values of every magnitude from `low` to `high`, if the model takes it."""
        given, usual = self.base.inputs[at], self.eager.observation
        shares = torch.linspace(1, 0.4, given.numel(), dtype=torch.float64)
        values = low + ((high - low + 1) ** shares).long() - 1
        values[0] = high
        changed = values.reshape(given.shape).to(given)
        label, seen = with_span(LABEL, self.base.input_name(at), changed), Observation()
        inputs = [changed if position == at else x for position, x in enumerate(self.base.inputs)]
        with contextlib.suppress(Rejected):
            call = accepted(self.eager, self.base, inputs, label, extreme=True, seen=seen)
            # A number that says how much work to do would soon ask for too much.
            if usual and seen.work <= 2 * usual.work * self._growth():
                return call
        return None

    def _growth(self) -> float:
        example = sum(one.numel() for one in self.eager.example)
        return max(1.0, sum(one.numel() for one in self.base.inputs) / max(example, 1))

    def _sweep(self, spans: dict[int, tuple[int, int]]) -> None:
        seen, inputs = self.eager.observation, self.base.inputs
        assert seen is not None
        needed = max((high - low) // inputs[at].numel() + 1 for at, (low, high) in spans.items())
        affordable = min(
            MAX_OPS // max(seen.ops, 1), MAX_WORK // max(seen.work * self._growth(), 1)
        )
        count = min(needed, max(MIN_CALLS, min(int(affordable), MAX_CALLS)))
        rows = {at: _spread(inputs[at], *span, count) for at, span in spans.items()}
        # A mask would hide the rows under it.
        opened = [unmasked(one) for one in inputs]
        for number, changed in enumerate(zip(*rows.values(), strict=True)):
            label = with_span(LABEL, self.base.input_name(next(iter(rows))), changed[0])
            together = dict(zip(rows, changed, strict=True))
            options = [(opened, together), (inputs, together)]
            options += [(inputs, {at: one}) for at, one in together.items() if len(together) > 1]
            for others, replaced in options:
                tensors = [replaced.get(at, one) for at, one in enumerate(others)]
                with contextlib.suppress(Rejected):
                    call = accepted(self.eager, self.base, tensors, label)
                    (self.sweep if number else self.calls).append(call)
                    if replaced is together:
                        break
            if not number and not self.calls:
                return


def _holds_the_same(indices: torch.Tensor, given: torch.Tensor) -> bool:
    same_size = indices.numel() == given.numel()
    return same_size and torch.equal(indices.flatten().long().to(given.device), given.flatten())


def _spread(given: torch.Tensor, low: int, high: int, count: int) -> Iterator[torch.Tensor]:
    """Tensors that hold every value between them, or evenly spaced ones. The first has the ends."""
    size, generator = given.numel(), torch.Generator().manual_seed(0)
    values = torch.linspace(low, high, size * count, dtype=torch.float64).round().long()
    between = values[1:-1]
    between = between[torch.randperm(len(between), generator=generator)]
    values = torch.cat([torch.tensor([high, low]), between])
    for part in values[: size * count].split(size):
        yield part.reshape(given.shape).to(given)
