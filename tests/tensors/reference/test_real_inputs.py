"""Samples, and calls that take the outputs of the call before."""

import pytest
import torch

from torch_conformance.execution.calling import answers
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare

SAMPLES = "samples=lambda: ((Inputs(torch.randn(1 + n % 5, 4) * {}), n % 3) for n in range(60))"
METRIC = "metric=lambda scores, label: (scores.argmax(-1) == label).float().mean()"


def test_samples_of_any_size_are_summed_up(check):
    case = f"{SAMPLES.format(1)}, {METRIC}"
    result = check(
        "return self.fc(x)", init="self.fc = nn.Linear(4, 3)", case=case, shapes="dynamic"
    )
    samples = result.comparison.samples
    assert (result.status, samples.count, samples.failed) == ("pass", 60, 0)
    assert samples.relative_l2["median"] <= samples.relative_l2["max"] < 1e-5
    assert samples.cosine_similarity == pytest.approx(1)
    assert samples.top1_agreement == 1
    assert 0.1 < samples.metric == samples.eager_metric < 0.6


def test_one_wrong_sample_fails_the_cell_and_other_sizes_are_left_out(check):
    case = SAMPLES.format("(0 if n == 42 else 1) + 7 * (n == 42)")
    result = check("return -x if (x == 7).all() else x * 2", case=case)
    samples = result.comparison.samples
    assert (result.status, result.stage) == ("fail", "compare")
    assert "(sample 43;" in result.message
    assert (samples.count, samples.skipped, samples.failed, samples.worst) == (12, 48, 1, 43)


def test_a_growing_cache_is_passed_from_step_to_step(check):
    steps = ", ".join(["Inputs(torch.randn(1, 4), Previous('cache'))"] * 3)
    result = check(
        "cache = torch.cat([cache, x.tanh()]); return {'y': x @ cache.T, 'cache': cache}",
        "torch.randn(2, 4), torch.randn(3, 4)",
        "x, cache",
        case="dynamic={'x': {0: 'new'}, 'cache': {0: 'past'}}, "
        f"resized=[Inputs(torch.randn(5, 4), torch.zeros(0, 4)), {steps}]",
        shapes="dynamic",
    )
    assert (result.status, result.message) == ("pass", "")


def test_previous_must_name_an_output(check):
    result = check("return {'y': x * 2}", sets="Inputs(torch.randn(3)), Inputs(Previous('z'))")
    assert result.status == "invalid"
    assert "has Previous('z'), but the set before it returns output.y" in result.message


def test_a_backend_is_fed_its_own_outputs():
    one = torch.ones(1)
    calls = [Call("", [one], 2 * one), Call("", [2 * one], 4 * one, fed={0: 0})]
    made = answers(lambda inputs: [inputs[0] * 3], calls)
    assert [answer.outputs[0].item() for answer in made] == [3, 9]


@pytest.mark.parametrize(
    ("runner", "kind"),
    [
        (lambda given: [given[0] * 5, given[0].add_(1)][:1], None),
        (lambda given: [given[0] * 5, given[0] + 1], None),
        (lambda given: [given[0] + 1, given[0] * 5], None),
        (lambda given: [given[0] * 5], "input-write"),
        (lambda given: [given[0] * 5, given[0] + 2], "input-write"),
        (lambda given: [given[0] * 5, given[0].add_(2)][:1], "input-write"),
    ],
)
def test_a_write_may_be_made_in_place_or_returned(runner, kind):
    x = torch.arange(3.0)
    call = Call("", [x], [x * 5], written={0: x + 1})
    [answer] = answers(runner, [call], output_count=1)
    assert compare([call], [answer.outputs], Rule(), [answer.written]).kind == kind
