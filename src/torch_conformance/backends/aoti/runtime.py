"""Runs an AOTInductor package."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import aoti_load_package
from torch.utils import _pytree as pytree

from torch_conformance.contracts.arrays import to_array, to_tensor


class Model:
    input_types = None

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        torch.set_num_threads(settings["threads"])
        self.device = settings["device"]
        self.loader = aoti_load_package(str(path)).loader
        metadata = self.loader.get_metadata()
        if "inputs" in metadata:
            self.inputs, self.outputs = metadata["inputs"].split(), metadata["outputs"].split()
        else:
            self.inputs, self.outputs = map(keys_in, self.loader.get_call_spec())

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        tensors = [to_tensor(array).to(self.device) for array in arrays]
        outputs = [to_array(one) for one in self.loader.run(tensors) if one is not None]
        for array, tensor in zip(arrays, tensors, strict=True):
            array[...] = to_array(tensor)  # The model may have written to it.
        return outputs


def keys_in(serialized: str) -> list[str]:
    """Without metadata, only keyword arguments and the items of a dict have names."""
    spec = pytree.treespec_loads(serialized)
    paths, _ = pytree.tree_flatten_with_path(spec.unflatten(range(spec.num_leaves)))
    return [str(getattr(path[-1], "key", "")) if path else "" for path, _ in paths]
