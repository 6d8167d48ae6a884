"""Compiling and predicting with Core ML itself, on macOS. Not verified on a Mac."""

import dataclasses
import warnings

import coremltools as ct

from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.backends.coreml.features import Predict
from torch_conformance.core.errors import CannotExecute, StageFailure


def compile_model(converted: Converted, compute_units: str) -> Converted:
    """Loading a saved model compiles it. coremltools turns the compiler's error into a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You will not be able to run predict", RuntimeWarning)
        model = ct.models.MLModel(
            str(converted.path), compute_units=ct.ComputeUnit[compute_units.upper()]
        )
    if model._framework_error is not None:
        raise StageFailure(f"Core ML cannot compile the model: {model._framework_error}")
    if model.__proxy__ is None:
        # The two cases in which coremltools does not even warn.
        raise CannotExecute(
            "Core ML did not load the model: this macOS is older than its specification version "
            f"{model._spec.specificationVersion}, or coremltools lacks its native library"
        )
    return dataclasses.replace(converted, model=model)


def predictor(compiled: Converted) -> Predict:
    state = compiled.model.make_state() if compiled.state else None
    if state is not None:
        # A new state is all zeros, whatever the buffer held.
        for name, value in compiled.state.items():
            state.write_state(name, value)
    return lambda inputs: compiled.model.predict(inputs, state=state)
