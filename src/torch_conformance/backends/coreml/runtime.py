"""Runs a Core ML model, on macOS. Not verified on a Mac."""

import platform
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np

#: By specification version. coremltools knows only the newest version that it was built for.
OLDEST_MACOS = {
    4: (10, 15),
    5: (11, 0),
    6: (12, 0),
    7: (13, 0),
    8: (14, 0),
    9: (15, 0),
    10: (26, 0),
}


def load(path: Path, compute_units: str) -> Any:
    """Loading compiles. coremltools turns the compiler's error into a warning."""
    release = platform.mac_ver()[0]
    if not release:
        raise NotImplementedError("Core ML runs only on macOS")
    macos = (*map(int, release.split(".")), 0)[:2]
    # A Python that was built with an older SDK sees macOS 26 as 16.
    macos = (26, 0) if macos[0] == 16 else macos
    needed = OLDEST_MACOS.get(ct.utils.load_spec(str(path)).specificationVersion, (0, 0))
    if macos < needed:
        raise NotImplementedError(f"the model needs macOS {needed[0]}, and this is {release}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You will not be able to run predict", RuntimeWarning)
        model = ct.models.MLModel(str(path), compute_units=ct.ComputeUnit[compute_units.upper()])
    if model._framework_error is not None:
        raise RuntimeError(f"Core ML cannot compile the model: {model._framework_error}")
    if model.__proxy__ is None:
        raise NotImplementedError(
            "coremltools did not load the model: it lacks its native library, libcoremlpython, "
            "or is older than the model"
        )
    return model


def initial_state(path: Path) -> dict[str, Any]:
    """A new Core ML state is all zeros, so the buffers' first values are kept beside the model."""
    file = path.with_suffix(".state.npz")
    return dict(np.load(file)) if file.exists() else {}


def predictor(model: Any, initial: dict[str, Any]) -> Any:
    state: Any = model.make_state() if model._spec.description.state else None
    for name, value in initial.items():
        state.write_state(name, value)
    return lambda inputs: model.predict(inputs, state=state)


def type_of(feature: Any) -> str:
    if feature.type.WhichOneof("Type") != "multiArrayType":
        raise NotImplementedError(f"{feature.name} is not a tensor, and only tensors can be passed")
    array = feature.type.multiArrayType
    return str(array.ArrayDataType.Name(array.dataType).lower().replace("double", "float64"))


def shape_of(feature: Any) -> list[int | None]:
    array = feature.type.multiArrayType
    choices = [one.shape for one in array.enumeratedShapes.shapes] or [array.shape]
    sizes = [(one.lowerBound, one.upperBound) for one in array.shapeRange.sizeRanges]
    return [one[0] if len(set(one)) == 1 else None for one in sizes or zip(*choices, strict=True)]


class Features:
    """Calls `predict` with arrays in the order of a model's description."""

    def __init__(self, description: Any, predict: Any) -> None:
        self.predict = predict
        self.inputs = [feature.name for feature in description.input]
        self.outputs = [feature.name for feature in description.output]
        self.input_types = list(map(type_of, description.input))
        self.output_types = list(map(type_of, description.output))
        self.input_shapes = list(map(shape_of, description.input))

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        # Core ML has no scalars. Python's predict widens float16, which an app gets as it is.
        feed = zip(self.inputs, map(np.ascontiguousarray, arrays), strict=True)
        results = self.predict(dict(feed))
        declared = zip(self.outputs, self.output_types, strict=True)
        return [np.array(results[name], dtype, ndmin=1) for name, dtype in declared]


class Model(Features):
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        model = load(path, settings["compute_units"])
        super().__init__(model._spec.description, predictor(model, initial_state(path)))
