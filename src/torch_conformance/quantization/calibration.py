"""Which inputs calibrate a quantizer, and which others measure what it cost."""

import itertools
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.eager import fresh

#: How many of a Case's samples are used, and one in how many of those is held out.
MAX_SAMPLES = 400
HELD_OUT = 4
#: Without samples: how many noisy copies are made, of all the input sets together.
COPIES = 8


@dataclass(frozen=True)
class Split:
    calibration: Sequence[Sequence[torch.Tensor]]
    #: The samples that the quantizer does not see.
    held_out: Sequence[Call]
    description: str | None


def divide(samples: Iterable[Call]) -> tuple[list[Sequence[torch.Tensor]], list[Call]]:
    """The inputs that calibrate, and the samples that are held out."""
    calibration, held_out = [], []
    for number, sample in enumerate(itertools.islice(samples, MAX_SAMPLES), start=1):
        if number % HELD_OUT:
            calibration.append(sample.inputs)
        else:
            held_out.append(sample)
    return calibration, held_out


def split(
    calls: Sequence[Call], samples: Iterable[Call], new_runner: Callable[[], Runner]
) -> Split:
    """`new_runner` evaluates the float model."""
    calibration, held_out = divide(samples)
    if calibration:
        return Split(calibration, held_out, f"{len(calibration)} of the Case's samples")
    given = [call.inputs for call in calls if call.given]
    originals = itertools.islice(itertools.cycle(given), max(COPIES, len(given)))
    copies = [_noisy(inputs, seed) for seed, inputs in enumerate(originals, start=1)]
    if valid := [copy for copy in copies if _is_valid(copy, new_runner())]:
        made = f"{len(valid)} noisy copies of the inputs"
    else:
        made = "the inputs themselves"
    advice = "so the SQNR is optimistic: give the Case `samples` of real data"
    return Split(valid or given, (), f"{made}, {advice}")


def _noisy(tensors: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """Each float keeps its size, roughly. Ids and masks are moved along their rows together."""
    generator = torch.Generator().manual_seed(seed)
    return [
        tensor * (1 + 0.1 * torch.randn(tensor.shape, generator=generator)).to(tensor)
        if tensor.is_floating_point() and not torch.equal(tensor, tensor.round())
        else tensor.roll(seed, -1 if tensor.ndim else ())
        for tensor in tensors
    ]


def _is_valid(inputs: Sequence[torch.Tensor], runner: Runner) -> bool:
    try:
        return not any(output.isnan().any() for output in runner(fresh(inputs)))
    except Exception:
        traceback.print_exc()
        return False
