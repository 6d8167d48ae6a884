"""What eager PyTorch did in one call, which a backend has to match."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from torch_conformance.contracts.flattening import Path, tensors_in


@dataclass(frozen=True)
class Tie:
    """The elements of an output that depend on the order in which equal values are sorted."""

    open: torch.Tensor
    #: Where the output is the indices of the sort itself: what was sorted, and along which axis.
    keys: torch.Tensor | None = None
    axis: int = -1


@dataclass(frozen=True)
class Call:
    """One call of the model in eager PyTorch."""

    label: str
    inputs: Sequence[torch.Tensor]
    expected: Any
    #: The outputs in float32, where `expected` comes from a reduced precision. For an extreme
    #: call in float32, they are in float64.
    precise: Any = None
    #: By position, what the inputs that the model writes to hold afterwards; and that in float32.
    written: Mapping[int, torch.Tensor] = field(default_factory=dict)
    precise_written: Mapping[int, torch.Tensor] = field(default_factory=dict)
    #: By position, the inputs that a backend takes from its own flat outputs of the call before.
    fed: Mapping[int, int] = field(default_factory=dict)
    ties: Mapping[Path, Tie] = field(default_factory=dict)
    #: The inputs' names in the model's `forward`.
    names: Sequence[str] = ()
    #: False where the values were derived, and not given by the user.
    given: bool = True
    #: Derived far from the example, and so no sample of what the model usually gets.
    extreme: bool = False
    #: For a large model in float32: the most that eager's own rounding moves each output.
    rounding: Mapping[Path, float] = field(default_factory=dict)
    #: By position, the order in memory of the axes of the inputs that are passed not contiguous.
    layouts: Mapping[int, Sequence[int]] = field(default_factory=dict)
    #: For one of `Case.samples`: its number from 1, and what it gives for `Case.metric`.
    sample: int | None = None
    target: Any = None

    def input_name(self, position: int) -> str:
        return f"input {self.names[position] if position < len(self.names) else position}"

    def results(self) -> list[torch.Tensor]:
        """The flat outputs, and then the inputs that were written to."""
        return [*tensors_in(self.expected), *self.written.values()]
