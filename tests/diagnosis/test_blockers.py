import pytest

from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.diagnosis import diagnoser

THREE = {2: "lgamma", 6: "cummax", 10: "i0e"}
LOOP = """
@torch.jit.script
def grow(x):
    rows = torch.zeros(0, 4)
    for n in range(x.size(0)):
        rows = torch.cat([rows, x[n].unsqueeze(0)])
    return rows

"""
EMPTY = """
@torch.jit.script
def positives(x):
    if bool(x.sum() > 100):
        return torch.zeros(0)
    return x.relu().flatten()

"""
ABORT_ON_TANH = """
import os

def abort(program):
    if any("tanh" in str(node.target) for node in program.graph.nodes):
        os.abort()
"""
KILL_WITHOUT_SIN = """
import os, signal

def trap(program):
    ops = str(program.graph)
    if "tanh" in ops:
        os.kill(os.getpid(), signal.SIGABRT if "aten.sin" in ops else signal.SIGKILL)
"""


@pytest.mark.parametrize(
    ("exporter", "backend"), [("export", "tosa"), ("onnx-legacy", "onnxruntime")]
)
def test_three_planted_ops_are_named_and_nothing_else(
    run_cell, transformer, blamed, exporter, backend
):
    result = run_cell(transformer(THREE), exporter, backend)

    assert {op: code.partition("# ")[2] for op, code in blamed(result).items()} == {
        "aten.lgamma": "in a helper",
        "aten.cummax": "cummax",
        "aten.special_i0e": "i0e",
    }
    assert [one.module for one in result.blockers] == ["layers.2", "layers.6", "layers.10"]
    assert all(one.arguments == ["float32[1,4,8]"] for one in result.blockers)


def test_the_op_that_uses_a_constant_is_blamed_and_not_the_constant(run_cell, small):
    line = "return torchvision.ops.roi_align(x.relu(), torch.tensor([[0.0, 0, 0, 3, 3]]), 2)"
    source = "import torchvision\n" + small(line, inputs="torch.randn(1, 2, 4, 4)")

    result = run_cell(source, "export", "linalg")

    assert "failed to legalize operation 'torch.constant." in result.tool_message
    assert "constant" not in result.message
    assert result.confirmed_ops == {"torchvision.roi_align"}
    assert result.blockers[0].source.startswith("torchvision/ops/roi_align.py:")
    assert "torch-backend-to-linalg-on-tensors-backend-pipeline" in result.commands[-1]


def test_blockers_behind_one_that_stops_the_importer_are_probed_for(run_cell, small, blamed):
    lines = ("y = x.lgamma()", "return torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))")

    result = run_cell(small(*lines), "export", "linalg")

    assert blamed(result) == {"aten.lgamma": lines[0], "higher_order.cond": lines[1]}


def test_a_view_that_stops_the_importer_and_is_written_later_ends_the_search(run_cell, small):
    source = small(
        "q = x.view(2, 3, 2, 4).transpose(1, 2)",
        "y = nn.functional.scaled_dot_product_attention(q, q, q)",
        "return y.transpose(1, 2).contiguous().view(6, 8).relu_().lgamma()",
        inputs="torch.randn(2, 3, 8)",
    )

    assert run_cell(source, "export", "linalg").confirmed_ops == {"aten.view", "aten.lgamma"}


def test_an_op_in_every_layer_is_listed_once_with_its_count(run_cell, transformer):
    result = run_cell(transformer({1: "cummax", 2: "cummax", 9: "cummax"}), "export", "linalg")

    assert [(one.op, one.count, one.module) for one in result.blockers] == [
        ("aten.cummax", 3, "layers.1")
    ]


def test_an_onnx_node_is_traced_back_to_the_op_before_decomposition(run_cell, small, blamed):
    line = "return nn.functional.interpolate(x.relu(), (3, 3), mode='bicubic', antialias=True)"

    result = run_cell(small(line, inputs="torch.rand(1, 1, 8, 8)"), "onnx", "linalg")

    assert list(blamed(result).values()) == [line]
    assert "bicubic" in result.blockers[0].op
    assert "onnx.Resize" in result.blockers[0].detail


def test_a_loop_is_named_and_so_is_an_op_beside_it(run_cell, small):
    source = LOOP + small("return grow(x).relu(), x.cumsum(0).nonzero()")

    result = run_cell(source, "onnx-legacy", "stablehlo")

    assert {"onnx.Loop", "aten.nonzero"} <= result.confirmed_ops


def test_a_constant_of_a_type_that_tosa_lacks_is_blamed_on_its_reader(run_cell, small):
    source = EMPTY + small("return positives(x), x + 1")

    result = run_cell(source, "onnx-legacy", "tosa")

    assert "torch.vtensor.literal" in result.tool_message
    assert result.message.startswith("onnx.If at model.py:")


def test_invalid_tosa_is_traced_back_to_the_op_that_made_it(run_cell, small, blamed):
    source = small("y = x + x.relu()", "return self.norm(y)", setup="self.norm = nn.LayerNorm(4)")

    result = run_cell(source, "export", "tosa")

    assert result.stage is Stage.COMPILE
    assert blamed(result) == {"aten.layer_norm": "return self.norm(y)"}
    assert (result.blockers[0].module, result.blockers[0].kind) == ("norm", "invalid TOSA")


def test_the_ops_behind_a_buffer_that_stops_the_importer_are_listed_too(run_cell, small, blamed):
    setup = "self.register_buffer('scale', torch.rand(4), persistent=False)"
    source = small("y = x * self.scale", "return y.lgamma()", setup=setup)

    assert blamed(run_cell(source, "export", "linalg")) == {
        "non-persistent buffer": "y = x * self.scale",
        "aten.lgamma": "return y.lgamma()",
    }


def test_core_ml_lists_missing_and_broken_translations_together(run_cell, small, blamed):
    source = small("y = x.lgamma()", "return y.reshape(1, 1, 1, 3, 2, 2).sum(4)")

    result = run_cell(source, "export", "coreml")

    assert blamed(result)["aten.lgamma"] == "y = x.lgamma()"
    assert "aten.reshape" in result.confirmed_ops


def test_a_crash_is_narrowed_down_by_probes_that_are_remembered(run_cell, small, blamed, suite):
    suite.write("trap.py", ABORT_ON_TANH)
    trap = {"own_recipes": {"trap": {"source": "trap.py:abort", "point": "program"}}}

    def crashes():
        return (suite.folder / "cell" / diagnoser.LOG).read_text().count("Fatal Python error")

    source = small("y = x.sin() + 1", "y = y.tanh()", "return y.exp()")
    first = run_cell(source, "export", "linalg", ["trap"], **trap)
    probed = crashes()
    again = run_cell(source, "export", "linalg", ["trap"], **trap)

    assert first.status is Status.CRASH
    assert blamed(first) == {"aten.tanh": "y = y.tanh()"}
    assert again.blockers == first.blockers
    assert crashes() < probed


def test_a_killed_probe_marks_the_diagnosis_as_interrupted(run_cell, small, suite):
    suite.write("trap.py", KILL_WITHOUT_SIN)
    trap = {"own_recipes": {"trap": {"source": "trap.py:trap", "point": "program"}}}

    result = run_cell(small("return x.sin().tanh()"), "export", "coreml", ["trap"], **trap)

    assert (result.status, result.failure) == (Status.CRASH, Failure.CRASH)
    assert result.diagnosis_interrupted
    assert "SIGKILL" in result.diagnosis_note


def test_an_error_at_run_time_is_probed_with_the_real_values(run_cell, small, blamed):
    source = small("y = (x.abs() + 1) ** 3", "return y + x**3")

    result = run_cell(source, "export", "tosa")

    assert result.stage is Stage.RUN
    assert [one.code for one in result.blockers] == ["return y + x**3"]


def test_an_export_failure_has_its_line_and_kind(run_cell, small, blamed):
    lines = ("if x.sum() > 0:", "    x = x * 2", "if x.max() > 9:", "    return x", "return x + 1")

    result = run_cell(small(*lines), "export", "linalg")

    assert blamed(result) == {"aten.item": lines[0]}
    assert [(one.kind, one.code, one.confirmed) for one in result.blockers] == [
        ("data-dependent branch", lines[0], True),
        ("data-dependent branch", lines[2], False),
    ]


@pytest.mark.parametrize(
    ("line", "exporter", "backend", "op", "kind"),
    [
        ("return x + int(len(x.nonzero()) > 2)", "export", "linalg", "aten.nonzero", "size"),
        ("return torch.from_numpy(x.numpy() * 2)", "export", "linalg", "python", "Python"),
        ("return (lambda y: y * 2)(x)", "script", "libtorch", "python", "Python"),
    ],
)
def test_kinds_of_export_failure(run_cell, small, blamed, line, exporter, backend, op, kind):
    result = run_cell(small(line), exporter, backend)

    assert blamed(result) == {op: line}
    assert result.blockers[0].kind.endswith(kind)


@pytest.mark.parametrize(
    ("exporter", "backend"), [("trace", "libtorch"), ("onnx-legacy", "onnxruntime")]
)
def test_an_op_that_raises_only_while_traced_is_named(run_cell, small, blamed, exporter, backend):
    lines = (
        "ones = torch.ones(3, 4, device='meta' if torch.jit.is_tracing() else 'cpu')",
        "return torch.cat([x.relu(), ones])",
    )

    result = run_cell(small(*lines), exporter, backend)

    assert blamed(result) == {"aten.cat": lines[1]}
    assert result.blockers[0].kind == "raises while exported"


def test_neither_an_unused_op_nor_half_an_assignment_is_confirmed(run_cell, small):
    lines = ("x.lgamma()", "y = x.sin()", "y[0] = x[0].digamma()", "return y.cummax(1).values")

    result = run_cell(small(*lines), "onnx-legacy", "onnxruntime")

    assert result.confirmed_ops == {"aten.digamma", "aten.cummax"}


def test_a_failure_of_eager_is_not_the_backends(run_cell, small):
    result = run_cell(
        small("return torch.nested.nested_tensor([x, x[:2]]).cumsum(0)"), "export", "linalg"
    )

    assert (result.status, result.stage, result.blockers) == (Status.INVALID, Stage.REFERENCE, [])
    assert "\n" not in result.message
    assert "eager" in result.diagnosis_note


def test_the_result_survives_a_diagnosis_that_fails(run_cell, small, monkeypatch):
    monkeypatch.setattr(diagnoser, "_investigate", divmod)

    result = run_cell(small("return x.lgamma()"), "export", "linalg")

    assert (result.status, result.stage) == (Status.FAIL, Stage.CONVERT)
    assert "lgamma" in result.message
    assert "The diagnosis itself failed" in result.diagnosis_note
