"""Graphs whose quantization is written out as ops, and their evaluation in floats."""

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.quantization.formats import onnx, program
from torch_conformance.quantization.formats.simulation import Simulation


def is_quantized(artifact: Artifact) -> bool:
    if artifact.kind == "onnx":
        return onnx.has_conversions(artifact.value)
    return artifact.kind == "export" and program.has_conversions(artifact.value)


def simulation_of(artifact: Artifact, bits: int = 8) -> Simulation:
    """For an artifact of the kind `export` or `onnx`. `bits` is what weights are rounded to."""
    if artifact.kind == "onnx":
        return onnx.OnnxSimulation(artifact, bits)
    return program.ProgramSimulation(artifact)
