"""Core ML, through coremltools: executed on macOS, checked and emulated anywhere else."""

from torch_conformance.backends.coreml.backend import MlProgram, NeuralNetwork

__all__ = ["MlProgram", "NeuralNetwork"]
