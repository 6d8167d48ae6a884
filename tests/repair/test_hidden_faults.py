"""Faults that the example's values and sizes do not show, and that a real input would."""

import pytest

SOURCE = """
    from torch_conformance import Case, Inputs

    class Model(nn.Module):
        def forward(self, x):
            return {}

    def build():
        return Case(Model(), [Inputs(torch.rand(1, 8, 16))], dynamic={{"x": {{2: "length"}}}})
"""


@pytest.mark.parametrize(
    ("expression", "recipe"),
    [
        ("(x - x.min()) / (x.max() - x.min() + 1e-8)", "scalars-as-vectors.aten.add"),
        ("torch.atan2(x[:, 1:, 1:] - x[:, :-1, 1:], x[:, 1:, 1:] - x[:, 1:, :-1])", "by-atan"),
    ],
)
def test_a_fault_at_an_exact_zero_is_found_and_repaired(
    engine, make_cell, suite, expression, recipe
):
    from torch_conformance.contracts.registry import recipes

    cell = make_cell(SOURCE.format(expression), "onnx", "onnxruntime")
    result = engine.run(cell, suite.folder / "cell")

    engine.repair(cell, result, recipes())

    assert (result.status, result.stage) == ("fail", "compare") and "flat" in result.message
    assert result.repair.recipes == [recipe], result.repair.explanation


def test_a_shift_that_is_longer_than_its_dimension_is_tried(run_cell):
    result = run_cell(SOURCE.format("x.roll(5, -1)"), "export", "linalg", shapes="dynamic")

    assert (result.stage, result.status) == ("compare", "fail") and "length=3" in result.message


def test_integers_are_not_cast_back_where_a_float_may_have_rounded_them(run_cell):
    source = SOURCE.format("((x * 1e6).long() * 1000).clamp(min=0)")

    assert "2**24" in run_cell(source, "export", "coreml", ["coreml-integers"]).message


def test_probes_see_the_module_as_its_recipes_left_it(engine, make_cell, suite):
    from torch_conformance.contracts.registry import recipes

    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(4, 4)

            def forward(self, x):
                return torch.logaddexp(self.layer.to(x.dtype)(x), x) + x[x > 0].sum()

        def build():
            return Model(), (torch.randn(3, 4),)
    """
    cell = make_cell(source, "onnx", "onnxruntime")
    result = engine.run(cell, suite.folder / "cell")

    engine.repair(cell, result, recipes())

    assert result.repair.recipes == ["skip-idle-casts", "logarithms-without-overflow"]


@pytest.mark.parametrize(("term", "is_guard"), [(1e-8, True), (0.5, False), (True, False)])
def test_only_a_tiny_float_is_taken_for_a_guard(term, is_guard):
    import torch

    from torch_conformance.tensors.reference.observation import Observation, intercepting

    x, term = torch.ones(2), torch.tensor(term)
    with intercepting(seen := Observation()):
        x + term

    assert seen.minds_zero == is_guard
