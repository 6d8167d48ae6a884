"""What a cell is compared on, and when its model proves nothing."""

import pytest

ROUTE = ("onnx-legacy", "onnxruntime")


def model(body, inputs="torch.randn(3, 4),", parameters="x", init="pass"):
    return f"""import argparse, types; argparse.ArgumentParser().parse_args()
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        {init}

    def forward(self, {parameters}):
        {body}

def build():
    return Net(), ({inputs})
"""


@pytest.mark.parametrize(
    ("source", "stage", "words"),
    [
        ("def build():\n    raise KeyError('weights')", "build", "KeyError: 'weights'"),
        ("def built(): ...\n", "build", "Did you mean 'built'"),
        ("def build():\n    return nn.ReLU()", "build", "must return (module, args)"),
        (model("return x @ x"), "reference", "cannot be multiplied"),
        (model("return x + torch.rand(1)"), "reference", "does not repeat"),
        (model("return x[:0]"), "reference", "all are empty"),
        (model("return x * 0"), "reference", "constant"),
        (model("return torch.arange(3.0)"), "reference", "blind"),
        (model("return x, object()"), "reference", "output[1] is a object"),
        (model("return x.v", "types.SimpleNamespace(v=torch.ones(2)),"), "reference", "inside"),
    ],
)
def test_the_models_own_fault_is_invalid(run_cell, source, stage, words):
    result = run_cell(source, *ROUTE)
    assert (result.status, result.stage) == ("invalid", stage)
    assert words in result.message


@pytest.mark.parametrize(
    "source",
    [
        model("return x.argmax(1)"),
        model("return x.log()", "torch.rand(3, 4) + 0.1,"),
        model("return x.sum()", "torch.arange(6),"),
        model("return x + 1", "torch.zeros(3),"),
        model("return self.e(x)", "torch.tensor([[4, 4]]),", init="self.e = nn.Embedding(5, 2)"),
        model("return x.add_(1), y * x", "torch.randn(3), torch.randn(3)", "x, y"),
        model("return {'x': x * 2, 'none': None, 'rank': x.ndim}"),
        model("return y * 2", "torch.randn(3), torch.randn(3)", "unused, y"),
        model("return self.drop(x)", init="self.drop = nn.Dropout()"),
        model("return self.norm(x)", init="self.norm = nn.LazyBatchNorm1d()"),
        model("return x * 2", init="self.register_buffer('b', torch.eye(2).to_sparse())"),
        model("return x * 2", init="self.part = torch.jit.script(nn.BatchNorm1d(4))"),
    ],
)
def test_a_sound_model_passes_on_derived_input_sets(run_cell, source):
    result = run_cell(source, *ROUTE)
    assert (result.status, result.message) == ("pass", "")
    assert result.comparison.calls >= 3


@pytest.mark.parametrize("inputs", ["torch.randn(3, 4),", "torch.rand(3, 4),", "torch.ones(4),"])
def test_the_derived_set_catches_a_branch_that_tracing_baked_in(run_cell, inputs):
    result = run_cell(model("return x + 1 if x.sum() > 0 else x * 3", inputs), *ROUTE)
    assert (result.status, result.stage) == ("fail", "compare")
    assert "derived input set" in (result.tool_message or result.message)
    assert "TracerWarning at model.py:10" in result.warnings[0]


def test_a_model_that_takes_no_second_input_is_invalid(run_cell):
    source = model("assert x.tolist() == [1, 2]; return x * 2", "torch.tensor([1, 2]),")
    result = run_cell(source, *ROUTE)
    assert result.status == "invalid"
    assert "no second one could be derived: eager PyTorch rejects it" in result.message


def test_a_lost_buffer_update_shows_in_a_later_call(run_cell):
    init = "self.register_buffer('total', torch.zeros(4))"
    result = run_cell(
        model("self.total += x[0]; return x + self.total", init=init), "onnx", "onnxruntime"
    )
    assert (result.status, result.stage) == ("fail", "compare")
    assert "call 2" in (result.tool_message or result.message)


def test_a_model_file_may_import_its_neighbour_relatively(run_cell, suite):
    suite.write("layers.py", "FACTOR = 3")
    source = model("from .layers import FACTOR; return x * FACTOR")
    assert run_cell(source, *ROUTE).status == "pass"


def test_state_that_starts_as_none_is_state(run_cell):
    body = "self.last = x if self.last is None else self.last + x; return self.last * 2"
    result = run_cell(model(body, init="self.last = None"), *ROUTE, diagnose=False)
    assert (result.status, result.stage, result.failure) == ("fail", "compare", "values")


def test_complex_tensors_cross_onnx_as_pairs_of_reals(run_cell):
    source = model("return x * x", "torch.randn(3, dtype=torch.complex64),")
    assert run_cell(source, "onnx", "onnxruntime").status == "pass"


def test_weight_norm_at_a_reduced_precision(run_cell):
    source = model("return self.fc(x)", init="self.fc = nn.utils.weight_norm(nn.Linear(4, 8))")
    assert run_cell(source, *ROUTE, precision="float16").status == "pass"


LINEAR = model("return self.fc(x).relu()", init="self.fc = nn.Linear(4, 8)")


@pytest.mark.parametrize(
    ("precision", "route"), [("float16", ROUTE), ("bfloat16", ("trace", "libtorch"))]
)
def test_a_reduced_precision_is_judged_beside_eagers_own_loss(run_cell, precision, route):
    result = run_cell(LINEAR, *route, precision=precision)
    assert result.status == "pass"
    assert result.cell.endswith(f":precision={precision}")
    assert 1e-5 < result.comparison.eager_relative_l2 < 1e-2


def test_bfloat16_tensors_cross_into_onnx_runtime(run_cell):
    assert run_cell(model("return x.T"), *ROUTE, precision="bfloat16").status == "pass"


@pytest.mark.parametrize("route", [ROUTE, ("onnx", "onnxruntime"), ("export", "linalg")])
def test_one_export_runs_at_several_sizes(run_cell, route):
    result = run_cell(LINEAR, *route, shapes="dynamic")
    assert result.status == "pass"


def test_a_size_that_the_exporter_froze_is_caught(run_cell):
    result = run_cell(model("return x / int(x.shape[0])"), *ROUTE, shapes="dynamic")
    assert (result.status, result.stage) == ("fail", "compare")
    assert "batch=4" in (result.tool_message or result.message)
