"""What a shipped file checks before it computes, so that it refuses what was never tested."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.shipping import Names

NO_LIMIT = (1 << 63) - 1


@dataclass(frozen=True)
class SizeCheck:
    position: int
    axis: int
    smallest: int
    largest: int
    message: str
    is_dynamic: bool = False
    #: The position and axis of an earlier dimension with the same name, whose size it must have.
    same_as: tuple[int, int] | None = None


@dataclass(frozen=True)
class ValueCheck:
    position: int
    least: float
    greatest: float
    message: str


def size_checks(artifact: Artifact, names: Names) -> Iterator[SizeCheck]:
    """One for each axis of each input."""
    first: dict[str, tuple[int, int]] = {}
    for position, tensor in enumerate(artifact.inputs):
        labels = artifact.dynamic[position] if artifact.dynamic else {}
        for axis, size in enumerate(tensor.shape):
            start = f"axis {axis} of {names.inputs[position]} must have"
            if (label := labels.get(axis)) is None:
                yield SizeCheck(position, axis, size, size, f"{start} size {size}")
                continue
            smallest, largest = artifact.ranges.get(label, (1, None))
            wanted = f"a size from {smallest}" + ("" if largest is None else f" to {largest}")
            if same_as := first.get(label):
                wanted = f"the size of axis {same_as[1]} of {names.inputs[same_as[0]]}"
            first.setdefault(label, (position, axis))
            largest = NO_LIMIT if largest is None else largest
            yield SizeCheck(position, axis, smallest, largest, f"{start} {wanted}", True, same_as)


def value_checks(artifact: Artifact, names: Names) -> Iterator[ValueCheck]:
    for position, (least, greatest) in artifact.accepted_values.items():
        message = f"the values of {names.inputs[position]} must be from {least} to {greatest}"
        ends, example = (
            torch.tensor([least, greatest], dtype=torch.float64),
            artifact.inputs[position],
        )
        # The nearest float32 to 0.1 is above it, and is what a caller means by 0.1.
        low, high = (ends.to(example.dtype) if example.is_floating_point() else ends).tolist()
        if not example.is_complex():
            yield ValueCheck(position, low, high, message)
