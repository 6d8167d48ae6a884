"""Runs an AOTInductor package."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import aoti_compile_and_package, aoti_load_package
from torch.utils import _pytree as pytree

from torch_conformance.contracts.arrays import TensorModel


class AotiModel(TensorModel):
    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        torch.set_num_threads(settings["threads"])
        # TF32 has ten bits of mantissa, and cuDNN uses it for float32 unless it is told not to.
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        self.device = settings["device"]
        self.loader = aoti_load_package(str(path)).loader
        metadata = self.loader.get_metadata()
        if "inputs" in metadata:
            self.inputs, self.outputs = metadata["inputs"].split(), metadata["outputs"].split()
        else:
            self.inputs, self.outputs = map(keys_in, self.loader.get_call_spec())

    def run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        # The compiled code reads every input as if it were contiguous.
        given = [tensor.contiguous() for tensor in tensors]
        outputs = self.loader.run(given)
        for tensor, copy in zip(tensors, given, strict=True):
            if copy is not tensor and not torch.allclose(tensor, copy, 0, 0, equal_nan=True):
                tensor.copy_(copy)
        return [output for output in outputs if output is not None]


Model = AotiModel


def keys_in(serialized: str) -> list[str]:
    """Without metadata, only keyword arguments and the items of a dict have names."""
    spec = pytree.treespec_loads(serialized)
    paths, _ = pytree.tree_flatten_with_path(spec.unflatten(range(spec.num_leaves)))
    return [str(getattr(path[-1], "key", "")) if path else "" for path, _ in paths]


def compile_and_load(exported: Any, inputs: Sequence[torch.Tensor]) -> Any:
    package = aoti_compile_and_package(exported, package_path="model.pt2")
    return AotiModel(Path(package), {"threads": 1, "device": inputs[0].device.type}).run
