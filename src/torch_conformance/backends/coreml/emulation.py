"""The emulator in Core ML's place, on a host without it."""

from pathlib import Path
from typing import Any

import coremltools as ct
from coremltools.converters.mil.frontend.milproto.load import load as load_program

from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.backends.coreml.emulator.interpreter import Emulator
from torch_conformance.backends.coreml.emulator.operation import OperandsRefused
from torch_conformance.backends.coreml.features import Predict, checking_shapes
from torch_conformance.backends.coreml.graphs import graph_of
from torch_conformance.backends.coreml.runtime import initial_state
from torch_conformance.backends.coreml.source import read_source
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import LoadedModel
from torch_conformance.core.errors import CannotExecute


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


def emulate_file(file: Path) -> LoadedModel:
    """The MIL program and weights that a package holds."""
    model = ct.models.MLModel(str(file), skip_model_load=True)
    spec = model._spec
    if spec.WhichOneof("Type") != "mlProgram":
        raise CannotExecute("Core ML runs only on macOS, and only an ML Program's file is emulated")
    program = load_program(spec, spec.specificationVersion, model.weights_dir)
    emulator = Emulator(program.functions["main"], initial_state(file))
    return checking_shapes(spec.description, emulator.predict)
