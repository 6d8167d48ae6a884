"""The emulator in Core ML's place, on a host without it."""

from typing import Any

from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.backends.coreml.emulator.interpreter import Emulator
from torch_conformance.backends.coreml.emulator.operation import OperandsRefused
from torch_conformance.backends.coreml.features import Predict
from torch_conformance.backends.coreml.graphs import graph_of
from torch_conformance.backends.coreml.source import read_source
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job


def predictor(converted: Converted, artifact: Artifact, job: Job) -> Predict:
    emulator = Emulator(converted.function, converted.state)

    def predict(inputs: dict[str, Any]) -> dict[str, Any]:
        try:
            return emulator.predict(inputs)
        except OperandsRefused as refusal:
            # Only this call's inputs show the fault, so a later diagnosis could not find its op.
            graph = graph_of(read_source(artifact))
            if name := graph.node_behind(refusal.op):
                job.report("blockers", graph.blame(name, "fails at run time", str(refusal)))
            raise

    return predict
