"""A backend that was given none of the model's work has not passed."""

from dataclasses import replace

from torch_conformance.core.vocabulary import THROUGH, Failure, Stage, Status
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.progress import JobProgress


def require_delegation(outcome: Outcome, progress: JobProgress) -> Outcome:
    """Asked of whole cells only: a probe of one op may rightly run in a fallback kernel."""
    for delegation in progress.reported["delegation"][-1:]:
        if outcome.status in THROUGH and not delegation.delegated:
            progress.reported["blockers"] += delegation.left
            ops = ", ".join(dict.fromkeys(blocker.op for blocker in delegation.left))
            return replace(
                outcome,
                status=Status.FAIL,
                stage=Stage.CONVERT,
                message=f"nothing was delegated to {delegation.target}: {ops or 'there is no op'}",
                kind=Failure.NOT_DELEGATED,
            )
    return outcome
