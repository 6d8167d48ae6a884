"""Calling coremltools, and what comes out of it."""

import importlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import torch
from numpy.typing import NDArray

from torch_conformance.backends.coreml.source import Source
from torch_conformance.core.errors import Unavailable

# Left alone, a bool comes back as a float, and from iOS 16 on a float as float16. The type of
# an integer is never asked for: the cast would hide a translation that made it a float.
_OUTPUT_TYPES = {
    torch.bool: np.int32,
    torch.float16: np.float16,
    torch.float32: np.float32,
    torch.float64: np.float32,
}


@dataclass(frozen=True)
class Converted:
    """What `convert` returns, and so what a recipe at the `ir` point is given."""

    #: The `coremltools.models.MLModel`.
    model: Any
    #: Where it is saved.
    path: Path
    #: The value of each state before the first call, by its name in the model.
    state: Mapping[str, NDArray[Any]]
    #: The rank of each output in PyTorch. Core ML returns a scalar as a vector of one.
    output_ranks: tuple[int, ...]

    @property
    def function(self) -> Any:
        return main_function(self.model)


def main_function(model: Any) -> Any:
    """The MIL that was serialized, after every pass. The public accessor copies all weights."""
    return model._mil_program.functions["main"]


def _require_native_libraries() -> None:
    """pip installs coremltools without them where it has no wheel, and the import only warns."""
    for name in ("libmilstoragepython", "libmodelpackage"):
        try:
            importlib.import_module(f"coremltools.{name}")
        except ImportError as error:
            raise Unavailable(
                f"coremltools cannot write an ML Program without its native library {name} "
                f"({error}): use x86-64 Linux or macOS, and a Python that it has a wheel for"
            ) from error


def convert(source: Source, format_arguments: Mapping[str, Any], folder: Path) -> Converted:
    arguments = {**source.arguments, **format_arguments}
    is_package = arguments["convert_to"] == "mlprogram"
    path = folder / ("model.mlpackage" if is_package else "model.mlmodel")
    if is_package:
        _require_native_libraries()
        if path.exists():
            shutil.rmtree(path)
        arguments["package_dir"] = str(path)
        dtypes = [output.dtype for output in source.outputs]
        if torch.bool in dtypes or arguments["minimum_deployment_target"] >= ct.target.iOS16:
            arguments["outputs"] = [ct.TensorType(dtype=_OUTPUT_TYPES.get(each)) for each in dtypes]
    # Loading is what compiles, and that is a stage of its own.
    model = ct.convert(source.model, source="pytorch", skip_model_load=True, **arguments)
    if not is_package:
        model.save(str(path))
    names = [feature.name for feature in model._spec.description.state]
    values = [value.detach().float().numpy() for value in source.state.values()]
    ranks = tuple(output.dim() for output in source.outputs)
    return Converted(model, path, dict(zip(names, values, strict=True)), ranks)
