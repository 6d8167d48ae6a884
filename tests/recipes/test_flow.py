"""Python that depends on the data: each model is compared on inputs that take all its paths."""

import numpy as np
import onnxruntime
import pytest
import torch
from flow_models import MODELS, Model

from torch_conformance.contracts.flattening import numbers_as_tensors, tensors_in
from torch_conformance.contracts.joined_paths import Declared, joined_paths
from torch_conformance.contracts.recipe import Refusal
from torch_conformance.recipes.python_code.flow.recipes import dynamic_flow, static_flow

#: Those for which the two recipes differ most.
DYNAMIC = ("suppression", "unbounded_size", "selection_at_any_length", "recurrence")


def changed(function, recipe=static_flow, any_length=False):
    model = Model(function).eval().requires_grad_(False)
    recipe(model)
    if any_length:
        joined_paths(model).declare(Declared([{0: "length"}], {"length": (1, 12)}))
    return model


def inputs(any_length=False):
    generator = torch.Generator().manual_seed(0)
    for at in range(24):
        x = torch.randn(1 + (at + 5) % 12 if any_length else 6, 4, generator=generator)
        yield x * (1, 0.3, 3)[at % 3] + (0, 0, 1, -1, 0)[at % 5]


@pytest.mark.parametrize(
    ("name", "recipe"),
    [*((name, static_flow) for name in MODELS), *((name, dynamic_flow) for name in DYNAMIC)],
)
def test_the_results_are_the_models_own(name, recipe):
    function, any_length = MODELS[name]
    own, model = Model(function).eval().requires_grad_(False), changed(function, recipe, any_length)

    for x in inputs(any_length):
        outputs = model(x)
        got, want = model.restore_outputs(outputs), numbers_as_tensors(own(x))
        torch.testing.assert_close(tensors_in(got), tensors_in(want), equal_nan=True)


def exported(name, recipe=static_flow):
    function, any_length = MODELS[name]
    model, x = changed(function, recipe, any_length), next(inputs())
    model(x)
    shapes = {"x": {0: torch.export.Dim.DYNAMIC(1, 12)}} if any_length else None
    return torch.export.export(model, (x,), dynamic_shapes=shapes)


def calls_of(program, op):
    return [node for node in program.graph.nodes if op in str(node.target)]


def test_what_follows_a_branch_is_in_the_graph_once_and_keeps_its_line():
    layers = calls_of(exported("rescale"), "linear")

    assert len(layers) == 2
    assert "m.layers[1](m.layers[0](x).relu())" in layers[0].meta["stack_trace"]


def test_branches_in_a_row_do_not_multiply():
    assert len(calls_of(exported("skipped_layers"), "linear")) == 2 * 7


def test_a_backend_with_conditions_and_loops_gets_them():
    assert calls_of(exported("three_ways", dynamic_flow), "cond")
    assert calls_of(exported("recurrence", dynamic_flow), "scan")


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda v: 1 if v > 0.3 else 2, [0.3, 0.29999998, 0.4]),
        (lambda v: 1 if v >= 0.7 else 2 if v == 0.1 else 3, [0.7, 0.70000005, 0.1]),
        (lambda v: int(v * 10), [0.7, 0.3, 0.9]),
        (lambda v: 1 if v != v else 2 if abs(v) == np.inf else 3, [np.nan, -np.inf, 1]),
    ],
)
def test_a_float_is_treated_as_python_treats_it(function, values):
    model = changed(lambda m, x: function(x.item()))

    for x in torch.tensor(values):
        assert model(x) == function(x.item())


def test_an_index_that_pytorch_refuses_is_refused_in_a_branch_too():
    model = changed(lambda m, x: m.seen[x] if x[0] > 0 else x * 1.0)

    assert model.restore_outputs(model(torch.tensor([0, 99]))).tolist() == [0, 99]
    with pytest.raises(Refusal, match="out of range"):
        model.restore_outputs(model(torch.tensor([1, 99])))


def test_state_that_only_one_path_leaves_is_refused():
    class Latch(torch.nn.Module):
        tripped = False

        def forward(self, x):
            if x.max() > 9:
                self.tripped = True
            return -x if self.tripped else x

    static_flow(model := Latch())

    with pytest.raises(ValueError, match="sets tripped"):
        model(torch.ones(2))


def grown(m, x):
    return x[:1].expand(int(x[0, 0]), 4) * 2


def test_a_size_past_its_bound_is_refused_and_not_cut_short():
    model = changed(grown)

    assert model(torch.full((2, 4), 20.0))["count"] == 20
    assert model(torch.full((2, 4), 128.0))["count"] == 128
    outputs = model(torch.full((2, 4), 129.0))

    assert outputs["count"] == -1 and outputs["output"].isnan().all()
    with pytest.raises(Refusal, match=r"test_flow.py:\d+ is over 128"):
        model.restore_outputs(outputs)


def test_an_assertion_sets_the_bound():
    def bounded(m, x):
        rows = x[x[:, 0] > 0]
        assert len(rows) <= 2
        return rows

    model = changed(bounded)

    assert model(-torch.ones(6, 4))["output"].shape == (2, 4)
    with pytest.raises(Refusal, match="raises an error"):
        model.restore_outputs(model(torch.ones(6, 4)))


def test_a_loop_that_goes_on_too_long_is_refused(monkeypatch):
    def halved(m, x):
        while x.max() > 1:
            x = x / 2
        return x

    monkeypatch.setattr("torch_conformance.recipes.python_code.flow.run.LONGEST_LOOP", 8)
    monkeypatch.setattr("torch_conformance.recipes.python_code.flow.run.ENDLESS_LOOP", 5)
    model = changed(halved)

    assert model.restore_outputs(model(torch.full((2,), 16.0))).tolist() == [1, 1]
    with pytest.raises(Refusal, match="within 5 turns"):
        model.restore_outputs(model(torch.full((2,), 65.0)))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda m, x: x if x.sum() > 0 else (x, x), "return other things"),
        (lambda m, x: x if x.sum() > 0 else x.sum(), "other types or ranks"),
        (lambda m, x: torch.fft.rfft(x[x > 0]), "no form for a size"),
        (lambda m, x: torch.from_numpy(x.numpy()), "test_flow.py"),
    ],
)
def test_what_has_no_place_in_a_graph_is_refused_with_its_reason(function, reason):
    with pytest.raises(ValueError, match=reason):
        changed(function)(torch.ones(6, 4))


def test_a_side_that_only_other_values_take_is_compared_or_named(run_cell):
    source = """
        class Model(nn.Module):
            def forward(self, x):
                if x[0] > x[1:].abs().sum() + 1:
                    return x.cos()
                return x.tanh() if (x.abs() < 0).any() else x * 2

        def build():
            return Model(), (torch.tensor([0.1, 1.0, -1.0, 0.5]),)
        """

    result = run_cell(source, "export", "linalg", recipes=["static-flow"])

    assert result.status == "pass"
    [caveat] = result.comparison.caveats
    assert caveat.startswith("No input was found for the true side of model.py:7.")


def test_a_shipped_file_takes_every_path(suite):
    suite.write(
        "model.py",
        """
        import torch

        class Model(torch.nn.Module):
            def forward(self, x):
                if x.max() > 100:
                    x = x / 255
                kept = x[x > 0.5]
                return kept.topk(min(3, len(kept))).values

        def build():
            return Model(), (torch.linspace(0, 1, 6),)
        """,
    )

    suite.conformance("ship", "model.py:build", "--backend", "onnxruntime", "--out", "shipped")

    session = onnxruntime.InferenceSession(suite.folder / "shipped" / "model.onnx")
    for x, want in [([255, 0, 204, 0, 0, 9], [1, 0.8]), ([0] * 6, []), (range(6), [5, 4, 3])]:
        [got] = session.run(None, {"x": np.array(x, np.float32)})
        np.testing.assert_allclose(got, want, rtol=1e-6)
