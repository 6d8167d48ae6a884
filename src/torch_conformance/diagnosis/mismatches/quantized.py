"""The first layer at which a backend leaves the quantized reference."""

from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.execution.route import Route
from torch_conformance.quantization.formats import is_quantized


def explain_quantized(failed: FailedCell) -> Findings | None:
    """None for a float model in a float cell."""
    artifact = failed.prepared.artifact
    assert artifact is not None
    if failed.cell.axes.quantization == "none" and not is_quantized(artifact):
        return None
    if failed.failure.kind is Failure.WRONG_IN_FLOATS:
        return Findings(
            note="The export is wrong in floats: the float cell's diagnosis says where."
        )

    def first_departure(job: Job, stages: Stages) -> Blocker | None:
        assert failed.prepared.reference is not None
        model = Route.start(failed.cell, artifact, failed.prepared.reference, job).quantized
        return model.first_departure() if model else None

    if found := failed.prober.value_of(first_departure):
        return Findings([found])
    return Findings(
        note="No layer was found: each is within its limits when the graph returns every "
        "quantized activation. The fault may be in layers that the backend otherwise fuses."
    )
