"""A backend against the quantized reference, one layer at a time.

Each layer of the reference is given the backend's own inputs to it. No rounding then spreads from
one layer to the next, and so the limits can be far tighter than at the model's outputs.
"""

import math
import re
from collections.abc import Sequence

import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.core.kinds import WRONG
from torch_conformance.core.record import Blocker
from torch_conformance.quantization import steps
from torch_conformance.quantization.formats.simulation import NEAR_TIE, Simulation
from torch_conformance.quantization.steps import Steps
from torch_conformance.tensors.reference.eager import fresh

#: ONNX Runtime's softmax multiplies by the whole part of 1 / scale, and so is up to a step low.
SOFTMAX_LEEWAY = 0.25


def first_departure(
    simulation: Simulation, exposed: Runner, calls: Sequence[Sequence[torch.Tensor]]
) -> Blocker | None:
    """`exposed` is the backend on `simulation.with_activations_as_outputs`."""
    count, forced = len(simulation.activations), simulation.forced_runner()
    errors: dict[int, list[torch.Tensor]] = {}
    for inputs in calls:
        actual = fresh(exposed(fresh(inputs)))
        expected = forced([*fresh(inputs), *actual[:count]])
        scales = [*simulation.scales, *simulation.output_scales]
        for at, (got, want, scale) in enumerate(zip(actual, expected, scales, strict=False)):
            if want.is_floating_point() and got.shape == want.shape:
                error = steps.errors_in_steps(got, want, steps.step_of(want, scale))
                errors.setdefault(at, []).append(error.float())
    for at, parts in sorted(errors.items()):
        site = simulation.activations[at] if at < count else Blocker(op="output", module="")
        leeway = simulation.leeway[at] if at < count else NEAR_TIE
        leeway = SOFTMAX_LEEWAY if re.search("softmax|attention", site.op, re.I) else leeway
        error = torch.cat(parts)
        # Values within the leeway of a tie may be a step off, and a few more by chance.
        noise = math.sqrt(2 * leeway + 4 / max(len(error), 1)) + leeway
        if beyond := steps.excess(Steps.of(error), Steps(1.01 + 4 * leeway, noise, noise)):
            detail = f"given the same inputs as the reference's layer, {beyond}"
            return site.model_copy(update={"kind": WRONG, "detail": detail})
    return None
