import pytest
import torch

X = torch.tensor([[-1.5, 0.25, 2.0], [3.0, -0.5, 1.0]])
BACKENDS = ["tosa", "linalg", "stablehlo"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_dtype_goes_in_and_comes_out(through, backend):
    inputs = (X, X.half(), X > 0, (X * 40).char(), (X.abs() * 80).byte(), (X * 99).int())
    result = through(f"export/{backend}", lambda *all: [each.t() for each in all], *inputs)
    assert result.end == "pass", result.message


@pytest.mark.parametrize("way", ["linalg", "stablehlo", "tosa+tosa-bfloat16"])
def test_bfloat16_goes_in_and_comes_out(through, way):
    assert through(f"export/{way}", lambda x: x + x, X.bfloat16()).end == "pass"


def test_iree_declares_that_it_demotes_float64(through):
    assert through("export/linalg", lambda x: x + x, X.double()).end == "pass"


@pytest.mark.parametrize("backend", ["tosa", "linalg"])
def test_outputs_may_repeat_be_inputs_or_have_no_dimensions(through, backend):
    def model(x, unused):
        y = x + 1
        return y, x, x * 3, y, x.sum()

    assert through(f"export/{backend}", model, X, X + 1, then=[(X * 2, X)]).end == "pass"


def test_an_input_that_the_onnx_exporter_dropped_is_left_out(through):
    assert through("onnx-legacy/tosa", lambda unused, x: x + 1, X, X * 2).end == "pass"


@pytest.mark.parametrize("way", ["export/linalg", "export/stablehlo", "onnx-legacy/linalg"])
def test_a_dynamic_dimension_takes_other_sizes(through, way):
    result = through(
        way, lambda x: x.relu().sum(1), X, then=[(torch.randn(5, 3),)], dynamic=[{0: "batch"}]
    )
    assert result.end == "pass", result.message


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("count", torch.zeros(3))

    def forward(self, x):
        self.count += 1
        return x * self.count


def test_a_mutated_buffer_is_no_output_and_is_frozen(through):
    result = through("export/tosa", Counter(), X, then=[(X,)])
    assert result.end == "fail at compare"
    assert "call 2" in result.message
    assert "freezes buffers" in result.notes


def test_an_input_that_does_not_fit_int32_is_not_truncated(through):
    small, large = torch.tensor([1, 2]), torch.tensor([1, 2**32 + 2])
    result = through("export/tosa+tosa-int32", lambda x: x > 5, small, then=[(large,)])
    assert result.end == "fail at run"
    assert "input 0 was narrowed to int32" in result.message


def test_iree_runs_on_several_threads(through):
    assert through("export/linalg", lambda x: x @ x.t(), X, threads=2).end == "pass"
