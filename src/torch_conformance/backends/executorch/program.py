"""From an edge program to a .pte file, for cells and their reproducers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass


def write_pte(edge: Any, file: Path, initialize_buffers: bool, alias_views: bool) -> Any:
    """Returns the ExportedProgram that the file was written from."""
    # It registers the `out` forms of the quantize and dequantize ops that stay on the host.
    import executorch.extension.pybindings.portable_lib
    import executorch.kernels.quantized  # noqa: F401

    passes = [InitializedMutableBufferPass([""])] if initialize_buffers else []
    config = ExecutorchBackendConfig(passes=passes, remove_view_copy=alias_views)
    manager = edge.to_executorch(config)
    file.write_bytes(manager.buffer)
    return manager.exported_program()


def written_inputs(program: Any) -> list[int]:
    """The positions of the inputs that the model writes to. The file returns those first."""
    signature = program.graph_signature
    return list(map(signature.user_inputs.index, signature.user_inputs_to_mutate.values()))


def keeping_writes(model: Any, written: Sequence[int]) -> Callable[..., list[torch.Tensor]]:
    def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        outputs: list[torch.Tensor] = model.run(inputs)
        for position, value in zip(written, outputs, strict=False):
            inputs[position].copy_(value)
        return outputs[len(written) :]

    return run
