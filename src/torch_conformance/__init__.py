"""Does a PyTorch model go through an exporter to a backend and still compute the same thing?

The names in `__all__` are the public API; docs/api.md describes them. None imports torch.
"""

from torch_conformance.api import check
from torch_conformance.backends.api import Backend, Runner
from torch_conformance.comparison.tolerance import Numerics, Tolerance
from torch_conformance.components import Options
from torch_conformance.errors import CannotExecute, InputError, StageFailure, Unavailable
from torch_conformance.execution.job import Job
from torch_conformance.exporters.api import Artifact, Exporter, Subject
from torch_conformance.host import Package
from torch_conformance.recipes.api import Point, Recipe
from torch_conformance.results.record import Blocker, Result
from torch_conformance.sources.case import Case, Inputs
from torch_conformance.vocabulary import Stage, Status, Verdict

__all__ = [
    "Artifact",
    "Backend",
    "Blocker",
    "CannotExecute",
    "Case",
    "Exporter",
    "InputError",
    "Inputs",
    "Job",
    "Numerics",
    "Options",
    "Package",
    "Point",
    "Recipe",
    "Result",
    "Runner",
    "Stage",
    "StageFailure",
    "Status",
    "Subject",
    "Tolerance",
    "Unavailable",
    "Verdict",
    "check",
]
