"""Runs a .tflite file with LiteRT."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = {
    "xnnpack": OpResolverType.AUTO,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}


class Model:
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

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        outputs = self._run(**dict(zip(self._names, arrays, strict=True)))
        # An output with no dimensions comes back as a number.
        return [np.asarray(outputs[name]) for name in sorted(outputs, key=_position)]


def _position(name: str) -> list[int]:
    return [int(part) for part in name.split("_") if part.isdigit()]
