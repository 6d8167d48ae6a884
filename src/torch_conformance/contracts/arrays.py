"""Between numpy's arrays and torch's tensors, bfloat16 included. Scripts hold copies of this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torch_conformance.contracts.shipping import LoadedModel, input_types_of


def to_tensor(array: Any) -> torch.Tensor:
    """Contiguous. It shares the array's memory, unless that has another layout or is read-only."""
    array = np.require(array, requirements=["C", "W"])
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_array(tensor: torch.Tensor) -> Any:
    tensor = tensor.detach().cpu().contiguous()
    if tensor.dtype == torch.bfloat16:
        import ml_dtypes

        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.resolve_conj().resolve_neg().numpy()


class TensorModel(ABC):
    """A loaded file whose runtime takes tensors. Calling it takes and returns arrays."""

    device = "cpu"

    @abstractmethod
    def run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]: ...

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        tensors = [to_tensor(array).to(self.device) for array in arrays]
        outputs = list(map(to_array, self.run(tensors)))
        for array, tensor in zip(arrays, tensors, strict=True):
            if array.flags.writeable:
                array[...] = to_array(tensor)  # The model may have written to it.
        return outputs


def runner_of(model: LoadedModel, *, by_name: bool = False) -> Callable[..., list[torch.Tensor]]:
    """`model` as a function of a cell's tensors. With `by_name`, its `input_2` is the third."""
    names, types = model.inputs or (), input_types_of(model)
    positions = [int(x.removeprefix("input_")) if by_name else at for at, x in enumerate(names)]

    def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        arrays = [to_array(tensors[position]) for position in positions]
        if types:
            arrays = [x.astype(dtype, copy=False) for x, dtype in zip(arrays, types, strict=True)]
        return list(map(to_tensor, model(arrays)))

    return run
