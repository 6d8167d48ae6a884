"""Runs a .pte file on ExecuTorch's runtime."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

from torch_conformance.contracts.arrays import TensorModel


class PteModel(TensorModel):
    """The file has no names, and returns the inputs that it writes to before its outputs."""

    outputs = None

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        # It registers the quantize and dequantize kernels that an int8 file may need.
        import executorch.kernels.quantized  # noqa: F401

        portable_lib._unsafe_reset_threadpool(settings["threads"])
        self._program = Runtime.get().load_program(path.read_bytes())
        self._method = self._program.load_method("forward")
        self.inputs = [""] * self._method.metadata.num_inputs()

    def run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        # The runtime reads a channels-last tensor as if it were contiguous.
        outputs = self._method.execute([tensor.contiguous() for tensor in tensors])
        return [output for output in outputs if output is not None]


Model = PteModel
