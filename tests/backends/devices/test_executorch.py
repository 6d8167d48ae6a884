import json
import subprocess
import sys
from pathlib import Path

from torch_conformance.core.vocabulary import Failure, Stage, Status

PARTLY_DELEGATED = """
class Head(nn.Module):
    def forward(self, x):
        return x.cumsum(1), None, x.topk(2)[1]

def build():
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), Head()).eval(), (torch.randn(3, 4),)
"""
COUNTER = """
class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.register_buffer("total", torch.ones(4))

    def forward(self, x):
        self.total.add_(0.25)
        return self.fc(x) + self.total

def build():
    return Counter().eval(), (torch.randn(8, 4),)
"""
CNN = """
def build():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 2, 1)
    return nn.Sequential(*layers).eval(), (torch.randn(1, 3, 8, 8),)
"""


def one_op(expression):
    return (
        f"class One(nn.Module):\n    def forward(self, x):\n        return {expression}\n\n"
        "def build():\n    return One(), (torch.randn(3, 4),)\n"
    )


def test_the_ops_left_on_the_host_are_named_with_layer_and_line(run_cell):
    result = run_cell(PARTLY_DELEGATED, "export", "executorch")
    assert result.status is Status.PASS, result.message
    assert (result.delegation.delegated, result.delegation.total) == (2, 4)
    left = [(one.op, one.module, one.source) for one in result.delegation.left]
    assert left == [("aten.cumsum", "2", "model.py:5"), ("aten.topk", "2", "model.py:5")]


def test_a_cell_with_nothing_delegated_passes_only_on_portable_kernels(run_cell):
    result = run_cell(one_op("x.cumsum(1)"), "export", "executorch")
    assert (result.status, result.failure) == (Status.FAIL, Failure.NOT_DELEGATED)
    assert result.confirmed_ops == {"aten.cumsum"}
    result = run_cell(
        one_op("x.cumsum(1)"), "export", "executorch", options={"kernels": "portable"}
    )
    assert (result.status, result.delegation) == (Status.PASS, None)


def test_a_missing_kernel_is_named(run_cell):
    result = run_cell(one_op("x.sort()[0]"), "export", "executorch")
    assert (result.status, result.stage) == (Status.FAIL, Stage.LOAD)
    assert [(one.op, one.kind, one.source) for one in result.blockers] == [
        ("aten.sort", "no kernel", "model.py:5")
    ]


def test_a_pass_that_fails_gives_its_cause(run_cell):
    model = f"{Path(__file__).parents[2]}/repair/stoppers.py:view_after_attention"
    result = run_cell(model, "export", "executorch", diagnose=False)
    assert result.stage is Stage.CONVERT
    assert "Cannot view a tensor with shape" in result.message


def test_a_buffer_starts_from_its_value_only_with_the_recipe(run_cell):
    plain = run_cell(COUNTER, "export", "executorch", diagnose=False)
    assert (plain.status, plain.failure) == (Status.FAIL, Failure.VALUES)
    # Quantized, so that this also shows a buffer that the quantizer freezes or leaves changed.
    recipes = ["executorch-initialize-buffers"]
    mended = run_cell(COUNTER, "export", "executorch", recipes, quantization="int8")
    assert mended.status is Status.PASS, mended.message
    assert mended.comparison.sqnr_db > 25


def test_tosa_runs_its_delegate_between_ops_on_the_host(run_cell):
    result = run_cell(PARTLY_DELEGATED, "export", "executorch-tosa")
    assert result.status is Status.PASS, result.message
    assert result.delegation.target == "TOSA-1.0+FP"
    assert "aten.topk" in {one.op for one in result.delegation.left}


def test_a_delegate_that_lost_an_input_says_so(run_cell):
    model = one_op("torch.ops.aten.copy(x.topk(4)[0], x + 1) * 2")
    result = run_cell(model, "export", "executorch-tosa")
    assert "passes 2 input(s) to a delegate whose TOSA takes 1" in result.message


def test_integer_tosa_holds_no_float(run_cell, suite):
    result = run_cell(CNN, "export", "executorch-tosa", quantization="int8")
    assert result.status is Status.PASS, result.message
    assert result.delegation.share == 1
    assert result.comparison.max_steps <= 2
    assert result.comparison.sqnr_db > 25
    find = "import tosa_tools; print(tosa_tools.__path__[0])"
    tools = subprocess.check_output([sys.executable, "-c", find], text=True).strip() + "/bin"
    as_json = ["--json", "--strict-json", "--raw-binary", f"{tools}/tosa.fbs", "--", "model.tosa"]
    subprocess.run([f"{tools}/flatc", *as_json], cwd=suite.folder / "cell", check=True)
    graph = json.loads((suite.folder / "cell" / "model.json").read_text())
    types = {tensor["type"] for tensor in graph["regions"][0]["blocks"][0]["tensors"]}
    assert types == {"INT8", "INT32"}


def test_ethos_u_is_compiled_and_never_passes(run_cell):
    options = {"target": "ethos-u55-128"}
    result = run_cell(CNN, "export", "ethos-u", options=options, quantization="int8")
    assert (result.status, result.emulated) == (Status.CONVERTED, True), result.message
    assert str(result.delegation) == "3 of 3 ops on ethos-u55-128"
    assert result.resources["cpu_operators"] == 0 < result.resources["npu_operators"]
    assert result.resources["sram_bytes"] >= 3 * 8 * 8
    assert result.resources["flash_bytes"] >= 3 * 4 * 9
    assert any("was not executed" in note for note in result.notes)
