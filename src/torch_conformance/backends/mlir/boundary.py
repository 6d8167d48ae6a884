"""How torch's tensors enter and leave a lowered function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt
import torch

from torch_conformance.contracts.arrays import to_array, to_tensor
from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.shipping import Names, updated
from torch_conformance.core.errors import StageFailure

if TYPE_CHECKING:
    from torch_mlir import ir

Array: TypeAlias = npt.NDArray[Any]
#: One call of a compiled function: an array for each argument in, one for each result out.
Executor: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Entry:
    """A module's public function. Types are element types, and None for what is no tensor."""

    arguments: tuple[str | None, ...]
    results: tuple[str | None, ...]


def entry_function(module: ir.Module) -> Any:
    return next(
        op
        for op in module.body.operations
        if op.operation.name == "func.func" and "sym_visibility" not in op.attributes
    )


def entry_of(module: ir.Module) -> Entry:
    function = entry_function(module)
    signature = function.attributes["function_type"].value
    return Entry(
        tuple(map(_element_type, signature.inputs)),
        tuple(map(_element_type, signature.results)),
    )


def _element_type(value_type: ir.Type) -> str | None:
    from torch_mlir import ir

    if isinstance(value_type, ir.ShapedType):
        return str(value_type.element_type)
    # The bindings have no class for `!torch.vtensor<[2,3],ui8>`.
    printed = str(value_type)
    return printed.rpartition("],")[2][:-1] if printed.startswith("!torch.vtensor<") else None


def _narrow(tensor: torch.Tensor, position: int) -> torch.Tensor:
    narrowed = tensor.to(torch.int32)
    if not torch.equal(narrowed.long(), tensor):
        raise StageFailure(f"input {position} was narrowed to int32, and its values do not fit")
    return narrowed


@dataclass(frozen=True)
class Boundary:
    """Converts inputs and outputs between PyTorch's types and the compiled function's."""

    #: In the torch dialect, which still tells unsigned integers from signed ones.
    source: Entry
    #: As torch-mlir lowered it. A type that it gets wrong is left for the comparison to find.
    lowered: Entry
    #: After the recipes, which may have narrowed int64 to int32.
    final: Entry
    #: Which of the cell's input tensors the function takes.
    taken: Sequence[int]
    #: For each result ahead of the model's own: the position of the input whose new value it is,
    #: or None for a buffer's.
    mutations: Sequence[int | None] = ()

    def runner(self, execute: Executor, device: str) -> Runner:
        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            outputs = self._outputs(execute(self._arguments(tensors)))
            for position, value in zip(self.mutations, outputs, strict=False):
                if position is not None:
                    tensors[position].copy_(value)
            return [tensor.to(device) for tensor in outputs[len(self.mutations) :]]

        return run

    def order(self, names: Names) -> Names:
        """The name of each argument and result. It is empty for what is none of the model's."""
        written = ["" if at is None else updated(names.inputs[at]) for at in self.mutations]
        supply = iter([*written, *names.outputs])
        results = ["" if element is None else next(supply, "") for element in self.source.results]
        return Names([names.inputs[position] for position in self.taken], results)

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
        return outputs
