"""Finding the few items that fail among many, with few tests. It knows nothing of graphs."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def failing_items(items: Sequence[Item], fails: Callable[[Sequence[Item]], bool]) -> Iterator[Item]:
    """Each item that fails alone, in order, where a group fails if one of its members does."""
    if items and fails(items):
        yield from _within(items, fails)


def _within(items: Sequence[Item], fails: Callable[[Sequence[Item]], bool]) -> Iterator[Item]:
    if len(items) == 1:
        yield items[0]
        return
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    first_fails = fails(first)
    if first_fails:
        yield from _within(first, fails)
    # If the first half passes, the fault is in the second. One item is still seen to fail.
    if (not first_fails and len(second) > 1) or fails(second):
        yield from _within(second, fails)


def shortest_start(
    items: Sequence[Item], fails: Callable[[Sequence[Item]], bool]
) -> Iterator[list[Item]]:
    """Ever shorter beginnings of `items` that still fail."""
    passes, failing = 0, len(items)
    while failing - passes > 1:
        count = (passes + failing) // 2
        if fails(items[:count]):
            failing = count
            yield list(items[:count])
        else:
            passes = count


def shrink(items: Sequence[Item], fails: Callable[[Sequence[Item]], bool]) -> Iterator[list[Item]]:
    """Ever shorter lists that still fail, given that `items` does. The last has nothing to spare.

    The end is cut first and then the start, as in a graph a fault needs a few neighbouring ops.
    """
    kept = list(items)
    for shorter in shortest_start(kept, fails):
        yield (kept := shorter)
    for shorter in shortest_start(kept[::-1], lambda backwards: fails(backwards[::-1])):
        yield (kept := shorter[::-1])
    size = max(1, (len(kept) - 2) // 2)
    while len(kept) > 2 and size:
        start = 1
        while start < len(kept) - 1:
            without = kept[:start] + kept[min(start + size, len(kept) - 1) :]
            if fails(without):
                kept = without
                yield kept
            else:
                start += size
        size //= 2
