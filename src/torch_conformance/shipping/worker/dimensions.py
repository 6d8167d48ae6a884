"""The sizes of a model's outputs, in terms of its inputs' dimensions."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.shipping import identifier


def output_shapes(
    subject: Subject, calls: Iterable[tuple[Sequence[Any], Mapping[str, Any]]]
) -> dict[str, list[int | str]]:
    """From each call's flat inputs and named outputs. A size that follows no rule gets a name."""
    seen: dict[str, list[tuple[dict[str, int], Sequence[int]]]] = {}
    for inputs, outputs in calls:
        pairs = zip(inputs, subject.dynamic, strict=False)
        sizes = {name: one.shape[axis] for one, axes in pairs for axis, name in axes.items()}
        for name, output in outputs.items():
            own = seen.setdefault(name, [])
            if not own or len(own[0][1]) == output.ndim:
                own.append((sizes, output.shape))
    shapes: dict[str, list[int | str]] = {}
    for name, own in seen.items():
        given = {dimension: [sizes[dimension] for sizes, _ in own] for dimension in own[0][0]}
        shapes[name] = [
            next(
                (rule for rule, result in _rules(given, found) if result == list(found)),
                f"{identifier(name)}_dim{axis}",
            )
            for axis, found in enumerate(zip(*(shape for _, shape in own), strict=True))
        ]
    return shapes


def _rules(
    given: Mapping[str, list[int]], found: Sequence[int]
) -> Iterator[tuple[int | str, list[int]]]:
    """Simplest first, each with the size that it gives in each call."""
    yield found[0], [found[0]] * len(found)
    yield from given.items()
    for (a, first), (b, second) in itertools.combinations(given.items(), 2):
        yield f"{a} + {b}", [x + y for x, y in zip(first, second, strict=True)]
        yield f"{a} * {b}", [x * y for x, y in zip(first, second, strict=True)]
    for name, sizes in given.items():
        more, times = found[0] - sizes[0], found[0] // max(sizes[0], 1)
        yield f"{name} {'+-'[more < 0]} {abs(more)}", [size + more for size in sizes]
        yield f"{times} * {name}", [times * size for size in sizes]
