"""Making a reference's calls on a backend."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.recipe import Refusal
from torch_conformance.core.errors import Mismatch
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import fresh, laid_out


@dataclass(frozen=True)
class Answer:
    """What a backend did in one call."""

    call: Call
    #: The flat outputs of the module that was exported.
    outputs: list[torch.Tensor]
    #: For each of `Call.written`: the input after the call, then the outputs that may hold it.
    written: dict[int, list[torch.Tensor]]
    #: The call was not made, since the shipped script would refuse its values.
    refused: bool = False


def answers(
    runner: Runner,
    calls: Iterable[Call],
    *,
    output_count: int | None = None,
    complex_as_real: bool = False,
    proved: Domain | None = None,
) -> Iterator[Answer]:
    """With `output_count`, outputs beyond that many are taken for inputs that are handed back.

    `proved` has the values for which the artifact's recipes are proved right.
    """
    outputs: list[torch.Tensor] = []
    for call in calls:
        if proved and (stray := proved.stray_input(call.inputs)) is not None:
            if call.given:
                low, high = proved.values[stray]
                raise Refusal(
                    f"the recipes hold only for {call.input_name(stray)} from {low} to {high}"
                )
            yield Answer(call, [], {}, refused=True)
            continue
        inputs = laid_out(call.inputs, call.layouts)
        for at, source in call.fed.items():
            if source >= len(outputs) or outputs[source].shape != inputs[at].shape:
                raise Mismatch(
                    f"structure differs: the call before {call.label} returned nothing of the "
                    f"shape that {call.input_name(at)} takes from it"
                )
            inputs[at].copy_(outputs[source])
        given = [torch.view_as_real(x) if complex_as_real and x.is_complex() else x for x in inputs]
        returned = _copies(runner(given))
        if complex_as_real:
            _make_complex(returned, tensors_in(call.expected))
        written = {
            at: [inputs[at], *(one for one in returned if one.shape == value.shape)]
            for at, value in call.written.items()
        }
        outputs = returned if output_count is None else _own(returned, output_count, call)
        yield Answer(call, outputs, written)


def _copies(outputs: Sequence[torch.Tensor | None]) -> list[torch.Tensor]:
    """A runtime may reuse its buffers in the next call."""
    tensors = [output for output in outputs if output is not None]
    for output in tensors:
        if not isinstance(output, torch.Tensor):
            raise Mismatch(f"structure differs: a {type(output).__name__} in place of a tensor")
    return fresh(tensors)


def _make_complex(outputs: list[torch.Tensor], expected: Sequence[torch.Tensor]) -> None:
    for at, (output, wanted) in enumerate(zip(outputs, expected, strict=False)):
        if wanted.is_complex() and output.shape == (*wanted.shape, 2):
            outputs[at] = torch.view_as_complex(output)


def _own(returned: list[torch.Tensor], count: int, call: Call) -> list[torch.Tensor]:
    """Written inputs come after the model's own outputs, or before them as torch.export has it."""
    if len(returned) <= count or not call.written:
        return returned[:count]
    value = next(iter(call.written.values())).cpu()

    def distance(output: torch.Tensor) -> float:
        if output.shape != value.shape:
            return torch.inf
        return float((output.cpu().double() - value.double()).abs().nan_to_num().sum())

    leads = distance(returned[0]) < distance(returned[count])
    return returned[len(returned) - count :] if leads else returned[:count]
