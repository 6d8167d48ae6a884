"""How torch's tensors enter and leave a lowered function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt
import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.core.errors import StageFailure

if TYPE_CHECKING:
    from torch_mlir import ir

Array: TypeAlias = npt.NDArray[Any]
#: One call of a compiled function: an array for each argument in, one for each result out.
Executor: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Entry:
    """A module's public function. Types are element types, and None for what is no tensor."""

    name: str
    arguments: tuple[str | None, ...]
    results: tuple[str | None, ...]
    #: Each result's value as a number. The arguments have the first ones, and a value that is
    #: returned twice has one.
    returned: tuple[int, ...]


def entry_of(module: ir.Module) -> Entry:
    function = next(
        op
        for op in module.body.operations
        if op.operation.name == "func.func" and "sym_visibility" not in op.attributes
    )
    signature = function.attributes["function_type"].value
    blocks = function.regions[0].blocks
    return_op = next(
        op for block in blocks for op in block.operations if op.operation.name == "func.return"
    )
    values = [*blocks[0].arguments, *return_op.operands]
    return Entry(
        function.attributes["sym_name"].value,
        tuple(map(_element_type, signature.inputs)),
        tuple(map(_element_type, signature.results)),
        tuple(map(values.index, return_op.operands)),
    )


def _element_type(value_type: ir.Type) -> str | None:
    from torch_mlir import ir

    if isinstance(value_type, ir.ShapedType):
        return str(value_type.element_type)
    # The bindings have no class for `!torch.vtensor<[2,3],ui8>`.
    printed = str(value_type)
    return printed.rpartition("],")[2][:-1] if printed.startswith("!torch.vtensor<") else None


def to_array(tensor: torch.Tensor) -> Array:
    tensor = tensor.detach().cpu().contiguous()
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16))
    return tensor.numpy()


def to_tensor(array: Array) -> torch.Tensor:
    """A copy, since the array may be a view of the runtime's memory."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16)
    return torch.from_numpy(array.copy())


def _narrow(tensor: torch.Tensor, position: int) -> torch.Tensor:
    narrowed = tensor.to(torch.int32)
    if not torch.equal(narrowed.long(), tensor):
        raise StageFailure(f"input {position} was narrowed to int32, and its values do not fit")
    return narrowed


@dataclass(frozen=True)
class Boundary:
    """The entry function at three points of its way, whose differences the caller makes up for."""

    #: In the torch dialect, which still tells unsigned integers from signed ones.
    source: Entry
    #: As torch-mlir lowered it. A type that it gets wrong is left for the comparison to find.
    lowered: Entry
    #: After the recipes, which may have narrowed int64 to int32.
    final: Entry
    #: Which of the cell's input tensors the function takes.
    taken: Sequence[int]
    #: How many results come ahead of the model's own.
    mutations: int = 0

    def runner(self, execute: Executor, device: str) -> Runner:
        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            results = execute(self._arguments(tensors))
            return [tensor.to(device) for tensor in self._outputs(results)]

        return run

    def _arguments(self, tensors: Sequence[torch.Tensor]) -> list[Array]:
        types = zip(self.lowered.arguments, self.final.arguments, strict=True)
        return [
            to_array(_narrow(tensors[at], at) if change == ("i64", "i32") else tensors[at])
            for at, change in zip(self.taken, types, strict=True)
        ]

    def _outputs(self, results: Sequence[Array]) -> list[torch.Tensor]:
        types = zip(self.source.results, self.lowered.results, self.final.results, strict=True)
        outputs = []
        for array, (source, lowered, final) in zip(results, types, strict=True):
            if source is None:
                continue
            if (lowered, final) == ("i64", "i32"):
                array = array.astype(np.int64)
            if source.startswith("ui") and source[1:] == lowered:
                array = array.view(f"uint{source[2:]}")
            outputs.append(to_tensor(array))
        return outputs[self.mutations :]
