"""For a model that does not get through with its dynamic sizes: which of them to give up."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from torch_conformance.core.sizes import Range

#: As `--size` sets them: by a dimension's name, its range.
Limits: TypeAlias = dict[str, Range]
#: A dimension without an upper end is given one of this many times the example's size.
ROOM = 4


class Dimension(NamedTuple):
    """A dynamic dimension, with its size in the model's example."""

    size: int
    range: Range


def all_fixed(dimensions: Mapping[str, Dimension]) -> Limits:
    return {name: (one.size, one.size) for name, one in dimensions.items()}


def loosened(dimensions: Mapping[str, Dimension], works: Callable[[Limits], bool]) -> Limits:
    """From all sizes fixed, which works, free each in turn that can be freed."""
    limits = all_fixed(dimensions)
    # The batch comes first in a declaration, and is what a user misses least.
    for name, (size, (least, most)) in reversed([*dimensions.items()]):
        free = {other: span for other, span in limits.items() if other != name}
        bounded = limits | {name: (least, ROOM * size)}
        # With no limit at all, the cell has already failed.
        options = filter(None, [free, bounded if most is None else None])
        limits = next(filter(works, options), limits)
    return limits


def as_arguments(limits: Limits) -> list[str]:
    """What follows each `--size`."""
    return [
        f"{name}={least}" if least == most else f"{name}={least}:{most}"
        for name, (least, most) in limits.items()
    ]
