import pytest

from torch_conformance.core.errors import InputError
from torch_conformance.core.vocabulary import Failure, Stage, Status

CLASSIFIER = """
from torch_conformance import Case, Inputs

def build():
    layers = nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 10)
    model = nn.Sequential(*layers).eval()
    CHANGE
    samples = lambda: (Inputs(torch.randn(8, 16)) for _ in range(20))
    return Case(model, [Inputs(torch.randn(8, 16))], samples=samples)
"""
#: One channel of the second layer is huge, and the next layer ignores it.
OUTLIER = "model[2].bias.data[0] = 40; model[4].weight.data[:, 0] = 0"
PLAIN = CLASSIFIER.replace("CHANGE", "")
WRONG_SCALE = """
import onnx

def wrong_scale(file):
    model = onnx.load(file)
    layer = [node for node in model.graph.node if node.op_type == "Gemm"][1]
    (weight,) = (node for node in model.graph.node if node.output[0] == layer.input[1])
    (scale,) = (one for one in model.graph.initializer if one.name == weight.input[1])
    larger = onnx.numpy_helper.to_array(scale) * 1.25
    scale.CopyFrom(onnx.numpy_helper.from_array(larger, scale.name))
    onnx.save(model, file.with_name("wrong.onnx"))
    return file.with_name("wrong.onnx")
"""
QUANTIZED_ALREADY = """
import torch.ao.quantization.fx._decomposed

def fake(x, scale):
    ops, grid = torch.ops.quantized_decomposed, (scale, 0, 0, 255, torch.uint8)
    return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *grid), *grid)

class Quantized(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(16, 16)

    def forward(self, x):
        # Seven bits, or the sums overflow on a processor without VNNI.
        return fake(self.fc(fake(x.clamp(0, 3), 0.03)), 0.02)

def build():
    return Quantized().eval(), (torch.randn(8, 16),)
"""


@pytest.fixture
def int8(run_cell):
    def run(source, *recipes, exporter="onnx-legacy", **settings):
        return run_cell(source, exporter, "onnxruntime", recipes, quantization="int8", **settings)

    return run


def test_it_calibrates_on_some_samples_and_measures_on_the_others(int8):
    result = int8(PLAIN)
    assert result.status is Status.PASS, result.message
    assert result.cell.endswith(":quantization=int8")
    assert result.quantized.calibration == "10 of the samples"
    assert result.comparison.samples.count == 10
    assert result.comparison.max_steps <= 2
    assert 20 < result.comparison.sqnr_db < 50
    assert result.quantized.top1_agreement >= 0.9


def test_a_softmax_gets_a_scale_that_its_kernel_computes_rightly(int8):
    result = int8(
        CLASSIFIER.replace("CHANGE", "model[4] = nn.Linear(32, 3); model.append(nn.Softmax(1))")
    )
    assert result.status is Status.PASS, result.message
    assert "a step is 0.00391" in result.comparison.rule


def test_a_right_backend_fails_a_floor_and_the_lossy_layer_is_named(int8):
    model = CLASSIFIER.replace("CHANGE", OUTLIER)
    result = int8(model, exporter="onnx", tolerance={"min_sqnr_db": 25})
    assert (result.status, result.failure) == (Status.FAIL, Failure.BELOW_FLOOR)
    assert result.comparison.matches
    assert result.comparison.sqnr_db < 25
    assert result.quantized.lossiest[0].module == "2"
    assert result.message.endswith("most is lost in layer 2")


def test_a_wrong_scale_fails_and_its_layer_is_named(int8, suite):
    source = f"{suite.write('fault.py', WRONG_SCALE)}:wrong_scale"
    result = int8(PLAIN, "fault", own_recipes={"fault": {"source": source, "point": "ir"}})
    assert (result.status, result.failure) == (Status.FAIL, Failure.VALUES)
    assert "differ from the quantized reference" in result.message
    assert [blocker.module for blocker in result.blockers] == ["2"]


def test_a_wrong_export_does_not_hide_in_the_reference(int8):
    traced = """
    class Branch(nn.Linear):
        def forward(self, x):
            return super().forward(x) * (1.0 if x.sum() > 0 else 1.01)

    from torch_conformance import Case, Inputs

    def build():
        x = torch.rand(8, 4)
        return Case(Branch(4, 4).eval(), [Inputs(x), Inputs(-x)])
    """
    result = int8(traced)
    assert (result.status, result.stage) == (Status.FAIL, Stage.COMPARE)
    assert "before it is quantized" in result.message


def test_a_cell_that_computes_in_floats_does_not_pass(int8):
    assert int8(PLAIN, options={"optimization": "none"}).failure is Failure.NOT_QUANTIZED
    no_layer = "def build():\n    return nn.Softplus(), (torch.randn(4, 4),)\n"
    assert int8(no_layer).failure is Failure.NOT_QUANTIZED


def test_a_model_that_came_quantized_is_its_own_reference(run_cell):
    result = run_cell(QUANTIZED_ALREADY, "onnx", "onnxruntime")
    assert result.status is Status.PASS, result.message
    assert result.comparison.max_steps <= 1
    assert result.comparison.sqnr_db is None
    assert "quantized already" in result.quantized.reference


def test_core_ml_gets_integer_weights(run_cell, suite):
    result = run_cell(PLAIN, "export", "coreml", quantization="int8-weights")
    assert result.status in (Status.CONVERTED, Status.PASS), result.message
    assert result.quantized.quantized_tensors == 3
    assert 35 < result.comparison.sqnr_db < 70
    (program,) = (suite.folder / "cell").rglob("model.mlmodel")
    assert b"constexpr_affine_dequantize" in program.read_bytes()


def test_a_backend_without_the_scheme_forms_no_cell(make_cell):
    with pytest.raises(InputError, match="adds no cell"):
        make_cell(PLAIN, "export", "linalg", quantization="int8")


def test_a_fault_that_the_outputs_hardly_show_is_found_in_its_layer(int8, suite):
    slight = WRONG_SCALE.replace("1.25", "1.02")
    source = f"{suite.write('fault.py', slight)}:wrong_scale"
    result = int8(PLAIN, "fault", own_recipes={"fault": {"source": source, "point": "ir"}})
    assert "differ from the quantized reference in layer 2" in result.message
