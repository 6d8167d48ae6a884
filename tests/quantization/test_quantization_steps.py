import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_conformance.core.errors import CannotExecute
from torch_conformance.core.vocabulary import Failure
from torch_conformance.quantization.noise import noisiest
from torch_conformance.quantization.outputs import Expected, compare_in_steps
from torch_conformance.quantization.steps import step_of

SCALE = 0.5
REFERENCE = (torch.arange(1000) % 200 - 100) * SCALE
EVERY_50TH = (torch.arange(1000) % 50 == 0) * SCALE


def judge(actual, reference=REFERENCE, moved=EVERY_50TH, limit=None):
    outputs = [{(): reference}]
    runs = [[{(): reference + moved}], [{(): reference - moved}]]
    expected = Expected(["call"], outputs, outputs, runs, {(): SCALE})
    return compare_in_steps([{(): actual}], expected, {}, limit)


def test_some_ties_may_fall_the_other_way():
    finding = judge(REFERENCE + EVERY_50TH.roll(7))
    assert finding.problem is None
    assert finding.comparison.max_steps == 1


@pytest.mark.parametrize(
    ("actual", "words"),
    [
        (REFERENCE + SCALE, "RMS error 1 steps"),
        (REFERENCE - SCALE * (torch.arange(1000) % 5 < 2), "mean error 0.4 steps"),
        (REFERENCE + 4 * SCALE * (torch.arange(1000) == 3), "off by 4 steps"),
        (REFERENCE.where(torch.arange(1000) > 0, math.nan), "off by inf steps"),
    ],
    ids=["zero point", "truncation", "one element", "NaN"],
)
def test_a_fault_is_caught(actual, words):
    assert words in judge(actual).problem


def test_a_users_limit_replaces_the_measured_one():
    assert judge(REFERENCE + 4 * EVERY_50TH, limit=4).problem is None
    assert judge(REFERENCE + EVERY_50TH, limit=0).problem


def test_another_shape_is_no_matter_of_steps():
    assert judge(REFERENCE[None]).kind is Failure.SHAPE


@pytest.mark.parametrize(
    ("reference", "moved"), [(torch.ones(1000), EVERY_50TH), (REFERENCE, REFERENCE.flip(0))]
)
def test_limits_that_let_a_constant_through_prove_nothing(reference, moved):
    with pytest.raises(CannotExecute, match="vary no more than"):
        judge(reference, reference, moved)


def test_masked_logits_do_not_widen_the_step():
    assert step_of(torch.tensor([-3.4e38, -1e9, -1.0, 1.55]), None) == pytest.approx(0.01)


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=40))
def test_the_search_finds_the_noisiest_first(noises):
    found = noisiest(len(noises), lambda chosen: sum(noises[at] for at in chosen), runs=100)
    assert [noise for _, noise in found] == sorted(noises, reverse=True)


def test_a_pass_within_wide_limits_says_so():
    assert judge(REFERENCE).comparison.caveats == []
    (caveat,) = judge(REFERENCE, moved=10 * EVERY_50TH).comparison.caveats
    assert caveat.startswith("A fault of up to 21 steps")
