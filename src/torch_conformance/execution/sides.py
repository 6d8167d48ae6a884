"""Calls for the sides of a model's branches that no call takes yet.

A recipe that has joined the model's paths can say which sides any inputs take.
"""

import math
from collections.abc import Hashable, Iterator, Sequence

import torch

from torch_conformance.contracts.joined_paths import JoinedPaths
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.acceptance import Rejected, accepted
from torch_conformance.tensors.reference.derivation import LABEL, with_span
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager, Tensors
from torch_conformance.tensors.reference.variations import ORDINARY, is_mask, scaled, variations

MAX_DRAWS, MAX_CALLS = 200, 12
#: The draws together take no more ops, and no more multiplications.
MAX_OPS, MAX_WORK = 20_000, 1e11


class Sides:
    def __init__(self, paths: JoinedPaths, calls: Sequence[Call]) -> None:
        self._paths, self._calls = paths, list(calls)
        self._lines: dict[Hashable, str] = {}
        self._taken: set[Hashable] = set()
        self.add(calls)

    def add(self, calls: Sequence[Call]) -> None:
        for call in calls:
            self._taken |= self._taken_by(call.inputs)

    def _taken_by(self, inputs: Tensors) -> set[Hashable]:
        sides = self._paths.sides_taken(inputs)
        self._lines |= {key: line for key, (line, _) in sides.items()}
        return {key for key, (_, is_taken) in sides.items() if is_taken}

    @property
    def are_all_taken(self) -> bool:
        return self._taken == self._lines.keys()

    def aimed(self, eager: Eager, domain: Domain, ops: int, work: int) -> list[Call]:
        """`ops` and `work` are those of one call."""
        found: list[Call] = []
        draws = min(MAX_DRAWS, MAX_OPS // (ops + len(self._lines)), int(MAX_WORK / (work + 1)))
        first = self._calls[0]
        for inputs in _draws(self._calls, domain, max(draws, 4)):
            if self.are_all_taken or len(found) == MAX_CALLS:
                break
            if new := self._taken_by(inputs) - self._taken:
                label = with_span(
                    f"{LABEL} for {self._lines[min(new, key=str)]}", first.input_name(0), inputs[0]
                )
                try:
                    found.append(accepted(eager, first, inputs, label, extreme=True))
                except Rejected:
                    continue
                self._taken |= new
        return found

    def caveats(self) -> list[str]:
        reached = {self._lines[key] for key in self._taken}
        missed = list(dict.fromkeys(line for line in self._lines.values() if line not in reached))
        text = (
            f"No input was found for {', or '.join(missed[:4])}. That side is in the file, but its "
            "results were not compared. Add an input set that takes it."
        )
        return [text] if missed else []


def _draws(calls: Sequence[Call], domain: Domain, count: int) -> Iterator[Tensors]:
    """The calls in turn, with floats of another spread and mean, and other whole numbers."""
    shapes = [one.shape for one in calls[0].inputs]
    plain = [one for one in calls if not one.extreme and [x.shape for x in one.inputs] == shapes]
    generator = torch.Generator().manual_seed(0)

    def drawn(tensor: torch.Tensor, at: int, seed: int) -> torch.Tensor:
        span = domain.values.get(at)
        spread, shift, size, keeps = torch.randn(4, generator=generator).tolist()
        if not tensor.is_floating_point() or tensor.layout != torch.strided or is_mask(tensor):
            others = variations(tensor, seed % ORDINARY, seed, span, cautious=True)
            return tensor if keeps > 0 else next(others, tensor)
        typical = float(tensor.nan_to_num(0, 0, 0).double().square().mean().sqrt()) or 1.0
        noise = torch.randn(tensor.shape, generator=generator) * 2**spread + shift
        values = (
            tensor if keeps > 1 else (noise * typical).to(tensor).where(tensor.isfinite(), tensor)
        )
        changed = scaled(values, 8**size, span)
        return tensor if changed is None else changed

    for seed in range(count):
        inputs = plain[seed % len(plain)].inputs
        yield [drawn(tensor, at, seed) for at, tensor in enumerate(inputs)]
    # For a guard against what is not finite.
    inputs = calls[0].inputs
    for at, tensor in enumerate(inputs):
        if (
            tensor.is_floating_point()
            and tensor.layout == torch.strided
            and at not in domain.values
        ):
            is_second = torch.arange(tensor.numel(), device=tensor.device) == (tensor.numel() > 1)
            for value in (math.nan, math.inf, -math.inf):
                planted = tensor.masked_fill(is_second.reshape(tensor.shape), value)
                yield [*inputs[:at], planted, *inputs[at + 1 :]]
