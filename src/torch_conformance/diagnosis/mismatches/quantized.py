"""The first layer at which a backend leaves the quantized reference."""

from dataclasses import replace

import torch

from torch_conformance.contracts.job import Job
from torch_conformance.core.kinds import WRONG
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.findings import Findings
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.execution.outcome import Stages
from torch_conformance.execution.quantization.model import QuantizedModel
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import Route
from torch_conformance.quantization.formats import is_quantized
from torch_conformance.quantization.steps import Steps, excess


def explain_quantized(failed: FailedCell) -> Findings | None:
    """None for a float model in a float cell."""
    assert failed.prepared.artifact is not None
    if failed.cell.axes.quantization == "none" and not is_quantized(failed.prepared.artifact):
        return None
    if failed.failure.kind is Failure.WRONG_IN_FLOATS:
        return Findings(
            note="The export is wrong in floats: the float cell's diagnosis says where."
        )
    if found := failed.prober.value_of(lambda job, stages: _first_departure(failed, job, stages)):
        return Findings([found])
    return Findings(
        note="No layer was found: each quantized activation is within its limits when the "
        "graph returns them all. The fault is after the last, or in layers that were fused."
    )


def _first_departure(failed: FailedCell, job: Job, stages: Stages) -> Blocker | None:
    """Sends the graph to the backend once more, with every quantized activation as an output."""
    assert failed.prepared.artifact is not None
    route = Route.start(failed.cell, failed.prepared.artifact, failed.reference, job)
    model = route.quantized
    if model is None or not model.simulation.activations:
        return None
    calls = [replace(call, expected=(), written={}, fed={}) for call in model.calls]
    exposed = model.simulation.with_activations_as_outputs(job.folder)
    layers = QuantizedModel(
        exposed, Reference(calls), "int8", model.unquantized or model.simulation
    )
    runner = replace(route, artifact=exposed, quantized=None).runner()
    actuals, expected = layers.judged_outputs(layers.run(runner)), layers.expected()
    for site, path in zip(model.simulation.activations, expected.outputs[0], strict=True):
        if beyond := excess(
            Steps.of(torch.cat(expected.errors(actuals, path))), expected.limits(path)
        ):
            detail = f"the first quantized activation that leaves the reference: {beyond}"
            return site.model_copy(update={"kind": WRONG, "detail": detail})
    return None
