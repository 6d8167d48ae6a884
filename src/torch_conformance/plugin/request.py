"""What one run was asked to do. The controller sends it to every worker."""

from pathlib import Path

from pydantic import BaseModel

from torch_conformance.suite.matrix.filters import Filters

#: Names the night for every run of a job, be it started by the command, tox or pytest.
NIGHT_VARIABLE = "CONFORMANCE_NIGHT"


class Request(BaseModel):
    """The options of `conformance run`, or of the pytest plugin."""

    matrix: Path
    out: Path
    filters: Filters = Filters()
    #: Which shard, counted from 1, and of how many.
    shard: tuple[int, int] | None = None
    require: bool = False
    report_only: bool = False
    cache: bool = True
    keep_artifacts: bool = False
    resume: bool = False
    measure: bool = False
    #: Whether recipes are searched for where an op's result is wrong.
    repair_faults: bool = False
    repair_seconds: float | None = None
    night: str | None = None
    #: The ids of the cells that a resumed run has already.
    done: list[str] = []
