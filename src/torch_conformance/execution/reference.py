"""What a backend has to match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.record import Blocker
from torch_conformance.execution.outcome import Outcome
from torch_conformance.tensors.comparison.outputs import Call
from torch_conformance.tensors.reference.blindness import Trial
from torch_conformance.tensors.reference.samples import SampleFile


@dataclass(frozen=True)
class Reference:
    """Eager's calls, and what else the comparison needs."""

    calls: Sequence[Call]
    #: Turns the backend's flat outputs into the form of `Call.expected`.
    nest: Callable[[Sequence[torch.Tensor]], Any] = tuple
    tolerance: Tolerance | None = None
    custom: Callable[[Any, Any], None] | None = None
    #: Where the model writes to an input, how many flat outputs are its own.
    output_count: int | None = None
    #: Further calls, made after `calls`, and the model's own measure of their results.
    samples: SampleFile | None = None
    metric: Callable[[Any, Any], float] | None = None
    caveats: Sequence[str] = ()
    #: Calls that go through the rows of the model's tables. They are made last, one at a time.
    sweep: Sequence[Call] = ()
    #: What makes the artifact wrong for some input, whether or not a call shows it.
    faults: Sequence[Blocker] = ()
    #: The same for a backend that keeps no state between calls.
    buffer_writes: Sequence[Blocker] = ()
    weak_layers: Sequence[Trial] = ()
    #: The ops that make the result random, and whether a seed makes it repeat all the same.
    random: Sequence[Blocker] = ()
    repeats: bool = True
    #: False for a probe, which is of a part of the model.
    whole: bool = False

    def with_failed_sample(self, failure: Outcome) -> tuple["Reference", Outcome]:
        """With `calls` alone, among which is the further call that failed, if one did."""
        alone = replace(self, samples=None, sweep=(), weak_layers=())
        at = (failure.failed_call or 0) - len(self.calls)
        if at < 0:
            return alone, failure
        samples = len(self.samples or ())
        further = self.samples[at] if self.samples and at < samples else self.sweep[at - samples]
        focused = replace(alone, calls=[*self.calls, further])
        return focused, replace(failure, failed_call=len(self.calls))
