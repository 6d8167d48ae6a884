"""Makes a .tflite file, and runs it with LiteRT."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from torch_conformance.contracts.arrays import runner_of

RESOLVERS = {
    "xnnpack": OpResolverType.AUTO,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}


class LiteRtModel:
    """The file calls its inputs `args_0`, `args_1`, ... and its outputs `output_0`, ..."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.interpreter = Interpreter(
            model_path=str(path),
            num_threads=settings["threads"],
            experimental_op_resolver_type=RESOLVERS[settings["kernels"]],
        )
        self.interpreter.allocate_tensors()
        self._run = self.interpreter.get_signature_runner()
        details = self._run.get_input_details()
        self._names = sorted(details, key=_position)
        self.inputs = [""] * len(details)
        self.outputs = [""] * len(self._run.get_output_details())
        self.input_types = [np.dtype(details[name]["dtype"]).name for name in self._names]
        self.input_shapes = [
            [None if size < 0 else int(size) for size in details[name]["shape_signature"]]
            for name in self._names
        ]

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        arrays = [np.asarray(array, order="C") for array in arrays]
        outputs = self._run(**dict(zip(self._names, arrays, strict=True)))
        # An output with no dimensions comes back as a number.
        return [np.asarray(outputs[name]) for name in sorted(outputs, key=_position)]


Model = LiteRtModel


def convert(exported: Any, inputs: Sequence[Any], file: Path, dynamic_shapes: Any = None) -> Path:
    import litert_torch

    # The converter takes a module, and exports that itself.
    module = exported.module(check_guards=False)
    litert_torch.convert(module, tuple(inputs), dynamic_shapes=dynamic_shapes).export(str(file))
    return file


def convert_and_load(exported: Any, inputs: Sequence[Any], kernels: str) -> Any:
    file = convert(exported, inputs, Path("model.tflite"))
    return runner_of(LiteRtModel(file, {"threads": 1, "kernels": kernels}))


def _position(name: str) -> list[int]:
    return [int(part) for part in name.split("_") if part.isdigit()]
