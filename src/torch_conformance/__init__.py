"""Does a PyTorch model go through an exporter to a backend and still compute the same thing?

The names in `__all__` are the public API; docs/api.md describes them. None imports torch.
"""

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.case import Case, Inputs, Previous
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.shipping import LoadedModel, Names, Saved
from torch_conformance.contracts.tolerance import Numerics, Tolerance
from torch_conformance.core.errors import (
    CannotExecute,
    Crash,
    InputError,
    Mismatch,
    StageFailure,
    Unavailable,
)
from torch_conformance.core.host import Package
from torch_conformance.core.record import Blocker, Delegation, Result
from torch_conformance.core.vocabulary import Failure, Stage, Status, Verdict
from torch_conformance.runner.api import check
from torch_conformance.shipping.api import ship, verify

__all__ = [
    "Artifact",
    "Backend",
    "Blocker",
    "CannotExecute",
    "Case",
    "Crash",
    "Delegation",
    "Exporter",
    "Failure",
    "InputError",
    "Inputs",
    "Job",
    "LoadedModel",
    "Mismatch",
    "Names",
    "Numerics",
    "Options",
    "Package",
    "Point",
    "Previous",
    "Recipe",
    "Result",
    "Runner",
    "Saved",
    "Stage",
    "StageFailure",
    "Status",
    "Subject",
    "Tolerance",
    "Unavailable",
    "Verdict",
    "check",
    "ship",
    "verify",
]
