"""Whether a derived call is a fair question: eager PyTorch takes it, and its result is defined."""

import logging
from dataclasses import replace

import torch

from torch_conformance.core.messages import describe
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.detections import in_order_of
from torch_conformance.tensors.comparison.floats import relative_l2
from torch_conformance.tensors.comparison.outputs import tensors_by_path
from torch_conformance.tensors.comparison.tensors import dense, is_inexact
from torch_conformance.tensors.comparison.values import widened
from torch_conformance.tensors.reference.eager import Eager, Tensors
from torch_conformance.tensors.reference.observation import Observation
from torch_conformance.tensors.reference.ties import with_masked_rows, with_ties

logger = logging.getLogger(__name__)
#: An extreme call proves nothing if eager's own relative error is above this, or in a reduced
#: precision above this many rounding steps.
MAX_LOSS = 1e-3
MAX_STEPS = 10


class Rejected(Exception):
    """The model does not take these inputs. The text says why."""


def accepted(
    eager: Eager,
    given: Call,
    inputs: Tensors,
    label: str,
    *,
    extreme: bool = False,
    seen: Observation | None = None,
) -> Call:
    """The call, if these inputs are as valid for the model as the `given` ones.

    `seen` gets what the call's ops do.
    """
    seen = (seen or Observation()) if eager.observation else None
    wanted = Call(label, inputs, None, names=given.names, given=False, extreme=extreme)
    try:
        [call] = with_ties(eager, eager.replay([replace(wanted, layouts=given.layouts)], seen))
    except Exception as error:
        logger.info("%s is rejected: %s", label, describe(error))
        raise Rejected(f"eager PyTorch rejects it ({describe(error)})") from error
    if seen and eager.observation and (broken := seen.undefined - eager.observation.undefined):
        raise Rejected(f"its result is not defined: {min(broken)}")
    (nan, peak), (given_nan, given_peak) = _extent(call), _extent(given)
    if nan > given_nan or peak > (1e12 if extreme else 1e4) * max(given_peak, 1.0):
        raise Rejected("it takes the model out of its domain, to NaN or infinity")
    masked = (
        with_masked_rows(eager, replace(call, ties={})).ties if seen and seen.masks_rows else {}
    )
    if masked and eager.stateful:
        raise Rejected("a row of an attention is wholly masked")
    outputs, ties = tensors_by_path(call.expected), {**call.ties, **masked}
    if any(tie.keys is None and not is_inexact(outputs[path]) for path, tie in ties.items()):
        raise Rejected("its result depends on the order of equal values in a sort")
    call = replace(call, ties=masked)
    if extreme and (precise := eager.in_float64([call])):
        _require_stable(call, precise[0])
        call = replace(call, precise=precise[0].expected, precise_written=precise[0].written)
    return call


def _extent(call: Call) -> tuple[bool, float]:
    """Whether a float result has a NaN, and the largest value: a mask may add negative ones."""
    floats = [dense(one).real for one in call.results() if is_inexact(one) and one.numel()]
    peaks = (float(one.double().nan_to_num(0, torch.inf, 0).max()) for one in floats)
    return any(one.isnan().any() for one in floats), max(peaks, default=0.0)


def _require_stable(call: Call, precise: Call) -> None:
    expected, exact = tensors_by_path(call.expected), tensors_by_path(precise.expected)
    unstable = Rejected("rounding decides its result")
    if [one.shape for one in expected.values()] != [one.shape for one in exact.values()]:
        raise unstable
    for path, want in in_order_of(expected, exact).items():
        got = expected[path]
        if not is_inexact(got):
            if not torch.equal(got, want):
                raise unstable
            continue
        limit = max(MAX_LOSS, MAX_STEPS * torch.finfo(got.dtype).eps)
        if not relative_l2(widened(got), widened(want), 1e30) <= limit:
            raise unstable
