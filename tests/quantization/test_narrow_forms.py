"""The floor against the float32 model, and the search for a form that meets it."""

from dataclasses import replace

import onnx
import pytest

from torch_conformance.contracts import registry
from torch_conformance.core.vocabulary import THROUGH, Failure, Status
from torch_conformance.quantization.formats.files import narrow_type_of

HEAD = """
from torch_conformance import Case, Inputs

def case(model, draw, count=24):
    samples = lambda: (Inputs(draw()) for _ in range(count))
    return Case(model.eval(), [Inputs(draw())], samples=samples if count else None)
"""
#: One feature is in other units than the rest, so a shared scale rounds the others away.
UNITS = f"""{HEAD}
def build():
    units = torch.tensor([1.0, 1.0, 5000.0, 1.0, 1.0, 1.0])
    layers = nn.Linear(6, 24), nn.ReLU(), nn.Linear(24, 24), nn.ReLU(), nn.Linear(24, 5)
    layers[0].weight.data /= units
    return case(nn.Sequential(*layers), lambda: torch.randn(12, 6) * units)
"""
#: Positions in pixels and confidences in one tensor.
LOCATOR = f"""{HEAD}
class Locator(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 12, 3), nn.Conv2d(12, 5, 1)

    def forward(self, image):
        found = (3 * self.head(self.stem(image).relu())).sigmoid()
        return torch.cat([found[:, :2] * 1000, found[:, 2:]], 1)

def build():
    return case(Locator(), lambda: torch.randn(1, 3, 12, 12))
"""
#: The second block's output is past float16, and the stream carries it to the end.
STREAM = f"""{HEAD}
class Stream(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(32, 32) for _ in range(4))
        self.blocks[1].weight.data *= 2e5

    def forward(self, x):
        for block in self.blocks:
            x = x + block(nn.functional.layer_norm(x, [32]))
        return nn.functional.layer_norm(x, [32])

def build():
    return case(Stream(), lambda: torch.randn(4, 32), 0)
"""
#: The squares are past float16, and nothing else is.
POWER = f"""{HEAD}
class Power(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.mix = nn.Linear(8, 16), nn.Linear(16, 4)
        self.gain.weight.data *= 250

    def forward(self, x):
        x = self.gain(x)
        return self.mix(x / x.square().mean(-1, keepdim=True).sqrt())

def build():
    return case(Power(), lambda: torch.randn(16, 8), 0)
"""
TIED = f"""{HEAD}
class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Embedding(500, 64), nn.Linear(64, 64)
        self.head = nn.Linear(64, 500, bias=False)
        self.head.weight = self.table.weight

    def forward(self, ids):
        x = self.table(ids)
        return self.head(x + self.mix(x).tanh())

def build():
    return case(Tied(), lambda: torch.randint(500, (2, 16)), 0)
"""


@pytest.fixture
def attempt(engine, make_cell, suite):
    """A cell under the floor, with its result."""

    def run(source, exporter, backend, *recipes, for_shipping=False, **settings):
        engine.pool.discard_preparation()
        cell = make_cell(source, exporter, backend, recipes, tolerance={"floor": True}, **settings)
        cell = replace(cell, real_calibration=for_shipping)
        return cell, engine.run(cell, suite.folder / "cell")

    return run


@pytest.fixture
def repaired(engine, suite):
    def search(cell, result):
        found = engine.repair(cell, result, registry.recipes())
        assert found, result.repair.explanation
        assert result.repair.script, result.repair.explanation
        replayed = engine.run(replace(found, keep_files=True), suite.folder / "found")
        assert replayed.status in THROUGH, replayed.message
        assert replayed.comparison.fidelity.margin_db >= 0
        return replayed

    return search


def test_the_layer_that_ruins_int8_stays_in_float(attempt, repaired):
    cell, result = attempt(UNITS, "onnx-legacy", "onnxruntime", quantization="int8")
    assert result.failure is Failure.BELOW_FLOOR, result.message
    assert result.comparison.fidelity.sqnr_db < 10
    found = repaired(cell, result)
    assert [name for name in found.recipes if name.startswith("keep")] == ["keep-float.0"]
    assert found.quantized.integer_share > 0.8


@pytest.mark.parametrize(
    ("model", "backend", "recipes", "file"),
    [
        ("units", "openvino", ["keep-float.0"], "model.xml"),
        ("units", "executorch", ["int8-dynamic", "keep-float.0"], "model.pte"),
        ("locator", "executorch", ["float-outputs"], "model.pte"),
        ("units", "ethos-u", ["keep-float.0"], "model.pte"),
    ],
)
def test_each_quantizer_leaves_ops_in_float(attempt, suite, model, backend, recipes, file):
    source = {"units": UNITS, "locator": LOCATOR}[model]
    _, result = attempt(source, "export", backend, *recipes, quantization="int8")
    assert result.status in THROUGH, result.message
    assert narrow_type_of(suite.folder / "cell" / file) == "int8"
    if backend == "ethos-u":
        assert "0" in {op.module for op in result.delegation.left}


def test_a_plain_cell_asks_only_whether_the_backend_is_right(run_cell):
    result = run_cell(UNITS, "onnx-legacy", "onnxruntime", quantization="int8")
    assert result.status is Status.PASS, result.message
    assert result.comparison.sqnr_db < 10


def test_small_channels_do_not_hide_behind_large_ones(attempt, repaired):
    cell, result = attempt(LOCATOR, "onnx-legacy", "onnxruntime", quantization="int8")
    assert result.comparison.fidelity.sqnr_db > 30
    assert result.failure is Failure.BELOW_FLOOR
    assert "the SQNR of output[:, " in result.message
    assert repaired(cell, result).recipes == ["float-outputs"]


def test_without_real_data_activations_are_not_calibrated(attempt, repaired):
    cell, result = attempt(
        TIED, "onnx-legacy", "onnxruntime", quantization="int8", for_shipping=True
    )
    assert result.failure is Failure.NEEDS_DATA
    assert "--data" in result.message
    found = repaired(cell, result)
    assert (found.recipes, found.quantized.calibration) == (["int8-dynamic"], None)


@pytest.mark.parametrize(("scheme", "share"), [("int8-weights", 0.33), ("int4-weights", 0.2)])
def test_a_tied_head_shares_its_integers_with_the_table(attempt, suite, scheme, share):
    _, result = attempt(TIED, "onnx", "onnxruntime", quantization=scheme)
    assert result.status is Status.PASS, result.message
    file = suite.folder / "cell" / f"model.{scheme}.onnx"
    assert sum(one.ByteSize() for one in onnx.load(file).graph.initializer) < share * 4 * (
        500 * 64 + 64 * 64
    )
    assert result.quantized.integer_share == 1
    assert narrow_type_of(file) == scheme


def test_a_heads_huge_channel_is_multiplied_in_floats(attempt):
    source = TIED.replace("self.head(x + ", "self.head(300 * (torch.arange(64) == 7) + x + ")
    # Small weights beside a huge input, as in GPT-2's last state.
    source = source.replace(
        "self.head.weight =", "self.table.weight.data[:, 7] /= 300; self.head.weight ="
    )
    _, result = attempt(source, "onnx", "onnxruntime", quantization="int8-weights")
    assert result.status is Status.PASS, result.message
    assert result.comparison.fidelity.sqnr_db > 38


def test_an_overflow_is_named_and_its_layer_stays_in_float(attempt, repaired, suite):
    cell, result = attempt(STREAM, "onnx", "onnxruntime", precision="float16")
    assert result.failure is Failure.OVERFLOW, result.message
    (overflow,) = result.blockers
    assert (overflow.module, overflow.code) == (
        "blocks.1",
        "x = x + block(nn.functional.layer_norm(x, [32]))",
    )
    found = repaired(cell, result)
    assert found.recipes == ["mixed-precision", "keep-float.blocks.1"]
    assert found.comparison.fidelity.relative_l2 < 2e-3
    stored = onnx.load(suite.folder / "found/model.onnx").graph.initializer
    types = sorted(one.data_type for one in stored if one.dims[1:])
    assert types == [onnx.TensorProto.FLOAT, *[onnx.TensorProto.FLOAT16] * 3]


def test_a_backend_that_is_nearer_to_float32_than_eager_is_right(attempt):
    _, result = attempt(POWER, "onnx", "onnxruntime", precision="float16")
    assert result.status is Status.PASS, result.message
    assert result.comparison.fidelity.relative_l2 < 2e-3


def test_core_ml_in_float16_keeps_a_norm_in_float32(attempt, repaired, suite):
    cell, result = attempt(POWER, "export", "coreml", options={"compute_precision": "float16"})
    assert result.failure is Failure.OVERFLOW, result.message
    assert "x.square()" in result.blockers[0].code
    assert repaired(cell, result).recipes == ["mixed-precision"]
    assert narrow_type_of(suite.folder / "found/model.mlpackage") == "float16"


def test_a_model_in_a_global_is_still_compared_in_float32(attempt):
    source = """
    LAYER = nn.Linear(4, 4, bias=False).eval()
    # The first two weights of each row cancel, except for digits that float16 lacks.
    LAYER.weight.data[:, :2] = torch.tensor([1000.2, -1000.0])

    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = LAYER

        def forward(self, x):
            return self.layer(torch.cat([x[:, :1], x], 1))

    def build():
        return Twice().eval(), (torch.randn(16, 3),)
    """
    _, result = attempt(source, "onnx-legacy", "onnxruntime", precision="float16")
    assert result.failure is Failure.BELOW_FLOOR, result.message


def test_nncf_leaves_nothing_that_onnx_runtime_is_slow_at(attempt, suite):
    source = TIED.replace("(2, 16)), 0)", "(2, 16)))")
    source = source.replace(
        "x = self.table(ids)", "x = nn.functional.layer_norm(self.table(ids), [64])"
    )
    _, result = attempt(source, "onnx", "onnxruntime", "nncf", quantization="int8")
    assert result.status in THROUGH, result.message
    graph = onnx.load(suite.folder / "cell" / "model.int8.onnx").graph
    types = {one.name: one.data_type for one in graph.initializer}
    zeros = {types[node.input[2]] for node in graph.node if node.op_type == "QuantizeLinear"}
    assert zeros == {onnx.TensorProto.UINT8}
    tables = [types.get(node.input[0]) for node in graph.node if node.op_type == "Gather"]
    assert onnx.TensorProto.INT8 in tables
