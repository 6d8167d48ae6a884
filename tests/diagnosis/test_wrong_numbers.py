import pytest

from torch_conformance.core.vocabulary import Stage

COUNTER = "self.register_buffer('total', torch.zeros(4))"
LEAK = ("self.total.add_(x[0])", "y = self.total + x", "self.total = self.total / 2", "return y")
SIGMOID_IN_PLACE = """
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil import register_torch_op

def plant(options):
    @register_torch_op(override=True)
    def sigmoid(context, node):
        result = mb.sigmoid(x=context[node.inputs[0]], name=node.name)
        context.add(result)
        context.add(result, torch_name=node.inputs[0], override=True)
"""


def test_the_one_wrong_op_among_twelve_layers_is_named(run_cell, transformer, blamed):
    result = run_cell(transformer({7: "remainder"}), "export", "stablehlo")

    assert result.stage is Stage.COMPARE
    assert list(blamed(result)) == ["aten.remainder"]
    assert (result.blockers[0].module, result.blockers[0].kind) == ("layers.7", "wrong result")
    assert result.message.startswith("values differ")


def test_an_op_that_is_wrong_to_no_effect_is_passed_over(run_cell, small, blamed):
    idle = [f"x = x + torch.sub(x, x.cos(), alpha={n + 2}) * 1e-9" for n in range(13)]
    line = "return torch.sub(x, x.sin(), alpha=2)"

    result = run_cell(small(*idle, line), "export", "coreml")

    assert blamed(result) == {"aten.sub": line}
    assert "against float64" in result.blockers[0].detail


@pytest.mark.parametrize(
    ("exporter", "backend"), [("export", "coreml"), ("onnx-legacy", "onnxruntime")]
)
def test_a_wrong_write_through_a_view_is_named(run_cell, small, blamed, exporter, backend):
    lines = ("y = x.sin()", "row = y[0]", "row.sub_(x[1], alpha=3)", "return y * 2")

    assert blamed(run_cell(small(*lines), exporter, backend)) == {"aten.sub_": lines[2]}


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("x = x * 1; x[0, 1:] = x[1, :-1]; x[:, 0] += 1", "return x"),
        ("x = x.float()", "return x"),
        ("pass", "return x.argmax(1)"),
    ],
)
def test_rounding_that_piles_up_is_not_called_a_wrong_op(run_cell, small, first, last):
    lines = (first, "for _ in range(14):", "    x = torch.sin(9 * x)", last)

    result = run_cell(small(*lines, inputs="torch.randn(8, 32)"), "onnx-legacy", "onnxruntime")

    assert result.stage is Stage.COMPARE
    assert [(one.kind, one.confirmed) for one in result.blockers] == [("rounding", False)]
    assert "as sensitive to rounding" in result.diagnosis_note


def test_rounding_in_an_output_that_matches_explains_nothing(run_cell, small):
    lines = ("n = torch.tensor(x.argmax(1).tolist())", "return (x.sin() * 3).exp(), n + 1")

    result = run_cell(small(*lines, inputs="torch.randn(16, 8)"), "onnx-legacy", "onnxruntime")

    assert [(one.op, one.code) for one in result.blockers] == [("python.tolist", lines[0])]


def test_all_lost_updates_are_named(run_cell, small, blamed):
    result = run_cell(small(*LEAK, setup=COUNTER), "export", "linalg")

    assert blamed(result) == {"aten.add_": LEAK[0], "python.setattr": LEAK[2]}


def test_only_the_state_that_decides_an_output_is_named(run_cell, small):
    lines = (
        "self.last = x.mean()",
        "self.total.add_(1)",
        "self.pair = (self.pair[0] + x, x.cos())",
        "return self.pair[0] * self.pair[1]",
    )
    source = small(*lines, setup=f"{COUNTER}; self.pair = (torch.zeros(3, 4),) * 2")

    result = run_cell(source, "onnx-legacy", "onnxruntime")

    assert [(one.op, one.code) for one in result.blockers] == [("python.setattr", lines[2])]


def test_state_is_found_in_a_model_with_a_cond(run_cell, small, blamed):
    lines = ("self.n += 1", "return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)) * self.n")

    result = run_cell(small(*lines, setup="self.n = 0"), "onnx", "onnxruntime")

    assert blamed(result) == {"python.setattr": lines[0]}


def test_a_trace_loses_only_the_assignment(run_cell, small, blamed):
    result = run_cell(small(*LEAK, setup=COUNTER), "trace", "libtorch")

    assert blamed(result) == {"python.setattr": LEAK[2]}


def test_every_value_that_tracing_baked_in_is_named(run_cell, small, blamed):
    baked = {
        "aten.item": "scale = x.max().item()",
        "python.numpy": "y = torch.from_numpy(x.numpy() * 2)",
        "python.data": "y = y + x.data",
        "python.tensor": "y = y * torch.tensor([x.min()])",
    }
    harmless = (
        "assert x.abs().max().item() < 1e6",
        "rows = x[: (x[:, 0] > x[0, 0]).sum() + 1].sum(0)",
    )
    lines = (*harmless, *baked.values(), "return rows.sin() * scale + y")

    result = run_cell(small(*lines, inputs="torch.randn(64, 4)"), "onnx-legacy", "onnxruntime")

    assert blamed(result) == baked
    assert {one.kind for one in result.blockers} == {"baked in by tracing"}


def test_a_loop_over_chosen_layers_is_named(run_cell, small, blamed):
    lines = (
        "for n in x.sum(0).topk(2).indices:",
        "    x = self.experts[n](x)",
        "return x",
    )
    setup = "self.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(8))"

    result = run_cell(
        small(*lines, setup=setup, inputs="torch.randn(3, 8)"), "onnx-legacy", "onnxruntime"
    )

    assert blamed(result) == {"aten.item": lines[1].strip()}
    assert {one.module for one in result.blockers} == {""}


def test_the_line_that_reads_a_size_is_named_before_the_op_that_fails(run_cell, small):
    lines = ("n = len(x)", "assert n == x.shape[0]", "return x.relu().reshape(n, 2, 2)")

    result = run_cell(small(*lines), "onnx-legacy", "onnxruntime", shapes="dynamic")

    assert [one.code for one in result.blockers] == [lines[0], lines[2]]


@pytest.mark.parametrize(
    ("exporter", "backend", "fate"),
    [("onnx-legacy", "onnxruntime", "lost"), ("export", "coreml", "refused")],
)
def test_a_write_to_an_input_is_named(run_cell, small, exporter, backend, fate):
    lines = ("y = x.sin()", "x.mul_(2)", "return y")

    result = run_cell(small(*lines), exporter, backend)

    assert [(one.code, one.kind) for one in result.blockers] == [
        (lines[1], f"write to an input is {fate}")
    ]


def test_a_line_that_only_eager_runs_is_named(run_cell, small, blamed):
    lines = ("y = x.sin()", "if not torch.jit.is_tracing():", "    y = y.relu()", "return y + x")

    result = run_cell(small(*lines), "onnx-legacy", "onnxruntime")

    assert blamed(result) == {"aten.relu": "y = y.relu()"}


def test_state_in_a_list_is_named_where_it_is_made(run_cell, small, blamed):
    lines = ("y = x + self.past[-1]", "self.past.append(x.tanh())", "return y")
    source = small(*lines, setup="self.past = [torch.zeros(3, 4)]")

    assert blamed(run_cell(source, "onnx-legacy", "onnxruntime")) == {"aten.tanh": lines[1]}


def test_ops_that_are_wrong_together_are_named_beside_one_that_is_alone(run_cell, small, blamed):
    lines = (
        "y = x.clamp(0, 1).clamp(2, 3) + x",
        "return y, nn.functional.avg_pool2d(x[None], 2, divisor_override=3)",
    )

    result = run_cell(small(*lines), "onnx", "onnxruntime")

    assert blamed(result) == {"aten.clamp": lines[0], "aten.avg_pool2d": lines[1]}


def test_every_wrong_op_is_named(run_cell, small, blamed):
    lines = ("y = torch.sub(x, x.cos(), alpha=2)", "return torch.add(y.tanh(), x.sin(), alpha=3)")

    result = run_cell(small(*lines), "export", "coreml")

    assert blamed(result) == {"aten.sub": lines[0], "aten.add": lines[1]}


def test_an_op_that_overwrites_its_operand_is_named_and_not_its_neighbour(
    run_cell, small, blamed, suite
):
    suite.write("fault.py", SIGMOID_IN_PLACE)
    own = {"fault": {"source": "fault.py:plant", "point": "options"}}
    lines = ("y = x.sin()", "gate = y.sigmoid()", "return gate * y")

    result = run_cell(small(*lines), "export", "coreml", ["fault"], own_recipes=own)

    assert blamed(result) == {"aten.sigmoid": lines[1]}
    assert result.blockers[0].kind == "overwrites its input"


def test_a_size_that_tracing_fixed_is_traced_back_from_the_runtime(run_cell, small, blamed):
    line = "return x.relu().reshape(int(x.shape[0]), 2, 2)"

    result = run_cell(small(line), "onnx-legacy", "onnxruntime", shapes="dynamic")

    assert result.stage is Stage.RUN
    assert blamed(result) == {"aten.reshape": line}


def test_a_recipe_that_changes_eager_is_blamed_and_not_the_backend(run_cell, small, suite):
    suite.write("fix.py", "def double(model):\n    model.gain = 2\n")
    own = {"double": {"source": "fix.py:double", "point": "module"}}
    source = small("return x.sin() * self.gain", setup="self.gain = 1")

    result = run_cell(source, "onnx-legacy", "onnxruntime", ["double"], own_recipes=own)

    assert result.confirmed_ops == {"recipe double"}


@pytest.fixture
def idle(suite):
    suite.write("fix.py", "def idle(target):\n    pass\n")
    return lambda point: {"idle": {"source": "fix.py:idle", "point": point}}


def test_a_recipe_is_not_blamed_for_what_the_export_lost(run_cell, small, blamed, idle):
    source = small("self.n += 1", "return x.sin() * self.n", setup="self.n = 0")

    result = run_cell(source, "export", "coreml", ["idle"], own_recipes=idle("program"))

    assert blamed(result) == {"python.setattr": "self.n += 1"}


def test_a_recipe_is_not_blamed_for_the_fast_path_of_attention(run_cell, small, idle):
    layer = "nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)"
    source = small(
        "y = self.encoder(x[None], src_key_padding_mask=torch.tensor([[False, False, True]]))",
        "return y * x.max().item()",
        setup=f"self.encoder = nn.TransformerEncoder({layer}, 1)",
    )

    result = run_cell(source, "onnx-legacy", "onnxruntime", ["idle"], own_recipes=idle("module"))

    assert result.confirmed_ops == {"aten.item"}
