"""The noise that quantization adds to outputs, and the search for where most of it arises."""

import heapq
import math
from collections.abc import Callable, Iterator

#: Stands for outputs that are equal, since JSON has no infinity.
MAX_SQNR_DB = 200.0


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
