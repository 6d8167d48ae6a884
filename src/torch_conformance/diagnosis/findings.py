"""What goes to a worker that diagnoses a cell, and what comes back."""

from dataclasses import dataclass, field

from torch_conformance.core.record import Blocker
from torch_conformance.execution.outcome import Outcome

#: By an op's signature, how its probe ended on one route.
KnownProbes = dict[str, Outcome]


@dataclass
class Findings:
    blockers: list[Blocker] = field(default_factory=list)
    #: Why `blockers` is empty or incomplete.
    note: str | None = None
    #: A probe was killed, or the diagnosis itself failed, so another try may find more.
    interrupted: bool = False
    #: What the probes showed that holds for other models too.
    learned: KnownProbes = field(default_factory=dict)
