"""Which inputs calibrate a quantizer, and which others measure what it cost."""

import collections
import itertools
import math
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.vocabulary import Failure
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.eager import fresh
from torch_conformance.tensors.reference.samples import SampleFile

#: At most so many samples calibrate.
MOST_SAMPLES = 128
#: Without samples: how many noisy copies are made, of all the input sets together.
COPIES = 8
#: A shipped file takes inputs that lie this share of the samples' range outside it.
MARGIN = 0.25
Inputs = Sequence[Sequence[torch.Tensor]]


class NeedsData(StageFailure):
    kind = Failure.NEEDS_DATA


def is_held_out(index: int) -> bool:
    """Half of the samples, in a pattern that has no period for their own order to fall in with."""
    return bool(index.bit_count() % 2)


def real_inputs(samples: SampleFile | None) -> Inputs:
    """Spread over all the samples, which may be sorted by class. Empty if none is left to judge."""
    if samples is None or len(samples) < 2:
        return []
    indices = [index for index in range(len(samples)) if not is_held_out(index)]
    return [samples[at].inputs for at in indices[:: math.ceil(len(indices) / MOST_SAMPLES)]]


def choose(
    calls: Sequence[Call],
    samples: SampleFile | None,
    new_runner: Callable[[], Runner],
    *,
    only_real: bool,
) -> tuple[Inputs, str]:
    """The inputs, and where they are from. `new_runner` evaluates the float model."""
    if real := real_inputs(samples):
        return real, f"{len(real)} of the samples"
    if only_real:
        raise NeedsData(
            "int8 activations need real inputs to be calibrated on: pass --data, or give the Case "
            "two or more `samples`. Weights alone need none: see --quantization int8-weights"
        )
    given = [call.inputs for call in calls if call.given]
    originals = itertools.islice(itertools.cycle(given), max(COPIES, len(given)))
    copies = [_noisy(inputs, seed) for seed, inputs in enumerate(originals, start=1)]
    valid = [copy for copy in copies if _is_valid(copy, new_runner())]
    made = f"{len(valid)} noisy copies of the inputs" if valid else "the inputs themselves"
    return valid or given, f"{made}, which `ship` refuses: it needs --data or `Case.samples`"


def input_ranges(
    calls: Iterable[Call], accepted: Mapping[int, tuple[float, float]]
) -> dict[int, tuple[float, float]]:
    """By position, the values of each float input, with a margin, as far as they are accepted."""
    ends: dict[int, list[float]] = collections.defaultdict(list)
    fed: set[int] = set()
    for call in calls:
        fed.update(call.fed)
        for at, tensor in enumerate(call.inputs):
            if tensor.is_floating_point() and tensor.layout == torch.strided and tensor.numel():
                ends[at] += [float(tensor.min()), float(tensor.max())]
    found = {}
    for at, values in ends.items():
        # A quantizer's range includes zero.
        low, high = min(0.0, *values), max(0.0, *values)
        if at not in fed and all(map(math.isfinite, values)) and low < high:
            least, most = accepted.get(at, (-math.inf, math.inf))
            low, high = (
                float(f"{x:.3g}")
                for x in (low - MARGIN * (high - low), high + MARGIN * (high - low))
            )
            found[at] = max(low, least), min(high, most)
    return found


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
