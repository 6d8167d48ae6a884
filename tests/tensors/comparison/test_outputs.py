import pytest
import torch

from torch_conformance import Numerics, Tolerance
from torch_conformance.tensors.comparison.call import Tie
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare

NAN, INF = float("nan"), float("inf")
VALUES = torch.randn(40, 50, generator=torch.Generator().manual_seed(0))
t = torch.tensor


def problem(actual, expected, precise=None, **rule):
    return compare([Call("input set 1", [], expected, precise)], [actual], Rule(**rule)).problem


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        ({"a": VALUES}, {"a": VALUES, "b": VALUES}, "structure differs: output.b is missing"),
        (torch.ones(1, 3), torch.ones(3), "shape differs"),
        (t([1.0]), t([1]), "dtype differs"),
        (t([1], dtype=torch.int32), t([1]), "dtype differs"),
        (t([NAN, 1.0]), t([0.0, 1.0]), "NaN or infinity differs"),
        (t([0.0, 1.0]), t([NAN, 1.0]), "NaN or infinity differs"),
        (t([-INF]), t([INF]), "NaN or infinity differs"),
        (t([2**60 + 1]), t([2**60]), "values differ"),
        (t([True]), t([False]), "values differ"),
        (VALUES * 0, VALUES * 1e-9, "values differ"),
        (t([1e-9]), t([0.0]), "values differ"),
        (t([-1e9, -1e9, -1e9, 1.1]), t([-1e9, -1e9, -1e9, 1.0]), "values differ"),
        (VALUES.half().float() * 1.0005, VALUES, "values differ"),
        (t([-1e9] * 7 + [1.1]), t([-1e9] * 7 + [1.0]), "values differ"),
        (t([-1e9, -2e9, -1e4, -1e4, 1.1]), t([-1e9, -2e9, -1e4, -1e4, 1.0]), "values differ"),
        (t([-2e9, 1.0]), t([-1e9, 1.0]), "values differ"),
        (t([1 + 2j]), t([1 - 2j]), "values differ"),
    ],
)
def test_a_difference_is_named(actual, expected, words):
    assert problem(actual, expected).startswith(words)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e6])
def test_float32_rounding_passes_at_any_scale(scale):
    assert problem((VALUES + 1e-6) * scale, VALUES * scale) is None


def test_nan_and_infinity_in_the_same_places_match():
    assert problem(t([NAN, -INF, 1.0]), t([NAN, -INF, 1.0])) is None


def test_the_worst_error_and_its_place_are_recorded():
    wrong = VALUES.clone()
    wrong[3, 7] += 0.5
    calls = [Call(f"input set {n}", [], {"logits": VALUES}) for n in (1, 2)]
    finding = compare(calls, [{"logits": VALUES}, {"logits": wrong}], Rule())
    assert finding.call == 1
    assert finding.comparison.where == "output.logits[3, 7], input set 2"
    assert finding.comparison.max_error == pytest.approx(0.5)
    assert finding.comparison.relative_l2 == pytest.approx(0.5 / VALUES.norm().item())


def test_a_backend_may_narrow_only_what_it_declares():
    numerics = Numerics(narrows={"int64": "int32", "int32": "float32"})
    assert problem(t([1], dtype=torch.int32), t([1]), numerics=numerics) is None
    assert problem(t([1.0]), t([1], dtype=torch.int32), numerics=numerics).startswith("dtype")


def test_the_tolerance_follows_the_backends_precision_or_the_user():
    assert problem(VALUES * 1.002, VALUES) is not None
    assert problem(VALUES * 1.002, VALUES, numerics=Numerics("float16")) is None
    assert problem(VALUES * 1.002, VALUES, tolerances=[Tolerance(0.01, 0, 0.01)]) is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_reduced_precision_is_judged_by_what_eager_loses(dtype):
    step = torch.finfo(dtype).eps

    def losing(steps, sign):
        return (VALUES * (1 + sign * steps * step)).to(dtype)

    assert problem(losing(8, -1), losing(8, 1), VALUES) is None
    assert problem(losing(8, -1), losing(0, 1), VALUES).startswith("values differ")


def test_a_mask_that_differs_between_precisions_excuses_nothing():
    def masked(values, dtype):
        return torch.cat([values.flatten().to(dtype), t([torch.finfo(dtype).min], dtype=dtype)])

    expected, precise = masked(VALUES, torch.float16), masked(VALUES, torch.float32)
    assert problem(masked(VALUES * 1.0004, torch.float16), expected, precise) is None
    assert problem(masked(-VALUES, torch.float16), expected, precise).startswith("values differ")


def detections(order):
    boxes = t([[0.0, 0, 5, 5], [1, 1, 9, 9], [4, 4, 8, 8]])
    fields = {
        "boxes": boxes,
        "scores": t([0.9, 0.9, 0.5]),
        "labels": t([1, 2, 3]),
        "masks": VALUES[:3],
    }
    return [{name: value[order] for name, value in fields.items()}]


def test_detections_match_in_any_order():
    assert problem(detections([2, 0, 1]), detections([0, 1, 2])) is None


def test_detections_must_all_be_there_with_their_own_masks():
    assert problem(detections([0, 1]), detections([0, 1, 2])).startswith("shape differs")
    assert problem(detections([0, 0, 2]), detections([0, 1, 2])).startswith("values differ")
    swapped = detections([0, 1, 2])
    swapped[0]["masks"] = VALUES[[1, 0, 2]]
    assert "masks" in problem(swapped, detections([0, 1, 2]))


def test_a_models_own_rule_decides_about_values():
    def same_class(actual, expected):
        assert actual.argmax() == expected.argmax(), "another class"

    assert problem(VALUES + 1, VALUES, custom=same_class) is None
    assert "another class" in problem(-VALUES, VALUES, custom=same_class)
    assert "returned False" in problem(-VALUES, VALUES, custom=torch.allclose)


def test_many_detections_are_paired_whatever_their_order():
    generator = torch.Generator().manual_seed(0)
    boxes, scores = torch.rand(8000, 4, generator=generator), torch.zeros(8000)
    # Padding: many rows that are all alike.
    boxes[:2000] = 0
    order = torch.randperm(8000, generator=generator)
    shuffled = {"boxes": boxes[order] * (1 + 1e-5 * boxes.flip(1)), "scores": scores}
    assert problem(shuffled, {"boxes": boxes, "scores": scores}) is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("layout", [lambda rows: rows, lambda rows: rows.T[None]])
def test_large_columns_hide_no_error_in_small_ones(dtype, layout):
    precise = VALUES[:, :5].sigmoid() * t([640, 640, 640, 640, 1])
    zeroed = precise * t([1, 1, 1, 1, 0])
    good, bad, precise = layout(precise * 1.0003).to(dtype), layout(zeroed), layout(precise)
    assert problem(good, precise.to(dtype), precise) is None
    assert problem(bad.to(dtype), precise.to(dtype), precise).startswith("values differ")
    assert problem(bad, precise, numerics=Numerics("float16")).startswith("values differ")


def test_the_limit_that_is_recorded_is_the_one_that_decides():
    eager = (VALUES * 1.002).half()
    call = Call("input set 1", [], eager, VALUES)
    limit = compare([call], [eager], Rule()).comparison.tolerance["relative_l2"]
    assert 6e-3 < limit < 8e-3
    for share, matches in ((0.9, True), (1.1, False)):
        found = compare([call], [(eager.float() * (1 + share * limit)).half()], Rule())
        assert found.comparison.matches == matches
    assert f"limit {limit:.1e}" in found.problem


def test_a_tightened_tolerance_holds_at_a_reduced_precision():
    actual, eager = (VALUES * 1.001).half(), VALUES.half()
    assert problem(actual, eager, VALUES) is None
    assert problem(actual, eager, VALUES, tolerances=[Tolerance(1e-6, 1e-6, 1e-6)]) is not None


@pytest.mark.parametrize(
    ("indices", "matches"), [([3, 2, 0], True), ([3, 0, 0], False), ([3, 4, 0], False)]
)
def test_any_order_of_a_tie_is_right_and_nothing_else(indices, matches):
    tie = Tie(t([False, True, True]), keys=t([1.0, 1, 1, 5, 0]), axis=0)
    call = Call("", [], t([3, 0, 1]), ties={(): tie})
    assert compare([call], [t(indices)], Rule()).comparison.matches == matches
