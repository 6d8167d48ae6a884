"""A loaded file as a `Runner`, which takes and returns the model's flat tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from torch_conformance.contracts.arrays import to_array, to_tensor
from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import LoadedModel, identifier, input_types_of
from torch_conformance.core.errors import InvalidModel, Mismatch, StageFailure, unknown_name
from torch_conformance.shipping.worker.matching import Hints, match_inputs, match_outputs
from torch_conformance.shipping.worker.naming import Interface
from torch_conformance.suite.matrix.cell import Cell


class FileRunner:
    def __init__(
        self, model: LoadedModel, subject: Subject, interface: Interface, hints: Hints, job: Job
    ) -> None:
        self.model, self._subject, self._hints, self._job = model, subject, hints, job
        self._names = names = interface.names
        for name in {*hints.match.values()} - {*names.inputs, *names.outputs}:
            raise InvalidModel(unknown_name("name", name, [*names.inputs, *names.outputs]))
        for name in set(hints.without) - set(names.outputs):
            raise InvalidModel(unknown_name("output", name, names.outputs))
        in_file = _names_in_file(model.inputs, hints.order.inputs if hints.order else None)
        in_file = [""] * len(names.inputs) if in_file is None else in_file
        #: For each of the file's inputs, its position in the model's.
        self.taken = match_inputs(in_file, names.inputs, hints.match, interface.declared)
        #: The file's outputs by the model's names, once it has been called.
        self.outputs: list[str] = []
        #: For each of the model's outputs, its position in the file's.
        self._found: dict[int, int] = {}
        if unused := [name for at, name in enumerate(names.inputs) if at not in self.taken]:
            job.note(f"The file does not take {', '.join(unused)}.")
        self._note_matches(in_file, [names.inputs[at] for at in self.taken])

    def arrays(self, tensors: Sequence[torch.Tensor]) -> dict[str, Any]:
        """Copies of those of the model's inputs that the file takes, in its order and types."""
        types: Sequence[str | None] = input_types_of(self.model) or [None] * len(self.taken)
        names = self._names.inputs
        pairs = zip(self.taken, types, strict=True)
        return {names[at]: as_input(tensors[at], dtype, names[at]) for at, dtype in pairs}

    def call_file(self, arrays: Sequence[Any]) -> list[Any]:
        """Copies of all the file's outputs, in its order."""
        results = [array.copy() for array in self.model(arrays)]
        # Some formats tell their outputs only by returning them.
        self._found = self._found or self._match_outputs(len(results))
        return results

    def __call__(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        arrays = list(self.arrays(tensors).values())
        before = [array.copy() for array in arrays]
        results, found = list(map(to_tensor, self.call_file(arrays))), self._found
        examples = tensors_in(self._subject.signature.outputs)
        # An output that is not compared is taken from eager, to keep the model's structure.
        eager = self._eager(tensors) if len(found) < len(examples) else []
        outputs = [
            self._as_output(results[found[at]], example, at) if at in found else eager[at]
            for at, example in enumerate(examples)
        ]
        for at, array, old in zip(self.taken, arrays, before, strict=True):
            if array.tobytes() != old.tobytes():
                tensors[at].copy_(_like(to_tensor(array), tensors[at]))
        if self._hints.writes:
            outputs += [result for at, result in enumerate(results) if at not in found.values()]
        return outputs

    def _eager(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        with torch.no_grad():
            return list(self._subject.flattened()(*(tensor.clone() for tensor in tensors)))

    def _match_outputs(self, count: int) -> dict[int, int]:
        names, hints = self._names, self._hints
        order = hints.order.outputs if hints.order else None
        in_file = list(_names_in_file(self.model.outputs, order, count) or [""] * count)
        if order and len(order) == count:
            in_file = [name or f"unused_{at}" for at, name in enumerate(in_file)]
        wanted = [name for name in names.outputs if name not in hints.without]
        matched = match_outputs(in_file, wanted, hints.match)
        if absent := [name for at, name in enumerate(wanted) if at not in matched]:
            raise Mismatch(
                f"the file has no output for {', '.join(absent)}. If that is intended, pass "
                + " ".join(f"--without {name}" for name in absent)
            )
        self._note_matches([in_file[matched[at]] for at in range(len(wanted))], wanted)
        in_model = {at: wanted[position] for position, at in matched.items()}
        self.outputs = [in_model.get(at, name) for at, name in enumerate(in_file)]
        return {names.outputs.index(wanted[position]): at for position, at in matched.items()}

    def _note_matches(self, in_file: Sequence[str], in_model: Sequence[str]) -> None:
        pairs = zip(in_file, in_model, strict=True)
        if renamed := [f"{a} is {b}" for a, b in pairs if a and identifier(a) != identifier(b)]:
            self._job.note(f"Not matched by name: the file's {', '.join(renamed)}.")

    def _as_output(self, result: torch.Tensor, example: torch.Tensor, at: int) -> torch.Tensor:
        if _is_integer(result) and _is_integer(example) and result.dtype != example.dtype:
            name = self._names.outputs[at]
            self._job.note(f"The file returns {name} as {_type_of(result)}.")
            result = result.to(example.dtype)
        return _like(result, example)


def _names_in_file(
    own: Sequence[str] | None, order: Sequence[str] | None, count: int | None = None
) -> Sequence[str] | None:
    count = len(own) if own is not None else count
    return order if order is not None and count in (None, len(order)) else own


def _type_of(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _is_integer(tensor: torch.Tensor) -> bool:
    return "int" in _type_of(tensor)


def as_input(tensor: torch.Tensor, declared: str | None, name: str) -> Any:
    """A copy, as an array of the type that the file declares."""
    dtype = getattr(torch, declared or "", tensor.dtype)
    if tensor.is_complex() and not dtype.is_complex:
        tensor = torch.view_as_real(tensor)
    cast = tensor.to(dtype, copy=True)
    if not cast.is_floating_point() and not torch.equal(cast.to(tensor.dtype), tensor):
        raise StageFailure(f"the file takes {name} as {declared}, and its values do not fit")
    return to_array(cast)


def _like(result: torch.Tensor, example: torch.Tensor) -> torch.Tensor:
    """Undo what formats do that have no scalars or no complex numbers."""
    if example.is_complex() and result.is_floating_point() and result.shape[-1:] == (2,):
        return torch.view_as_complex(result)
    return result[0] if example.ndim == 0 and result.shape == (1,) else result


def is_narrow(cell: Cell, backend: Backend) -> bool:
    """Whether the file computes in anything narrower than float32."""
    precisions = {cell.axes.precision, backend.numerics().precision}
    return cell.axes.quantization != "none" or precisions != {"float32"}
