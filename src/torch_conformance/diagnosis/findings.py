"""What comes back from a worker that diagnoses a cell."""

from dataclasses import dataclass, field

from torch_conformance.core.record import Blocker


@dataclass
class Findings:
    blockers: list[Blocker] = field(default_factory=list)
    #: Why `blockers` is empty or incomplete.
    note: str | None = None
    #: A probe was killed, or the diagnosis itself failed, so another try may find more.
    interrupted: bool = False
    #: No graph of the model's ops fails as the cell does, so its Python may be the cause.
    no_graph_fails: bool = False
