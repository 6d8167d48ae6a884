"""The noise that quantization adds to outputs, and the search for where most of it arises."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence

import torch

from torch_conformance.tensors.comparison.outputs import Outputs

#: Stands for outputs that are equal, since JSON has no infinity.
MAX_SQNR_DB = 200.0


def noise_ratio(actuals: Sequence[Outputs], expected: Sequence[Outputs]) -> float | None:
    """The power of the error over that of the signal, for the float output where it is highest."""
    ratios = []
    for path, first in expected[0].items() if expected else ():
        pairs = [(got[path], want[path]) for got, want in zip(actuals, expected, strict=True)]
        if not first.is_floating_point() or any(got.shape != want.shape for got, want in pairs):
            continue
        got, want = (torch.cat([pair[n].double().flatten() for pair in pairs]) for n in (0, 1))
        # A masked logit would drown every error.
        kept = want.abs() < 1e8
        if signal := float(want[kept].square().sum()):
            ratios.append(float((got - want)[kept].nan_to_num(1e8).square().sum()) / signal)
    return max(ratios, default=None)


def decibels(ratio: float) -> float:
    return round(min(-10 * math.log10(ratio), MAX_SQNR_DB), 1) if ratio else MAX_SQNR_DB


def noisiest(
    count: int, noise_of: Callable[[range], float], runs: int
) -> Iterator[tuple[int, float]]:
    """Of `count` sources of noise, those that add most, in at most about so many `runs`.

    Independent noises add up, so a range has at least as much as any source in it, and the
    noisiest range is the one to halve next.
    """
    ranges = [(-math.inf, 0, count)] if count else []
    while ranges:
        noise, start, stop = heapq.heappop(ranges)
        if stop - start == 1:
            yield start, -noise if noise > -math.inf else noise_of(range(start, stop))
        elif runs > 0:
            runs -= 2
            middle = (start + stop) // 2
            for half in (range(start, middle), range(middle, stop)):
                heapq.heappush(ranges, (-noise_of(half), half.start, half.stop))
