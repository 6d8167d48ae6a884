from torch_conformance.vocabulary import Stage

COUNTER = "self.register_buffer('total', torch.zeros(4))"
LEAK = ("self.total.add_(x[0])", "y = self.total + x", "self.total = self.total / 2", "return y")


def test_the_one_wrong_op_among_twelve_layers_is_named(run_cell, transformer, blamed):
    result = run_cell(transformer({7: "remainder"}), "export", "stablehlo")

    assert result.stage is Stage.COMPARE
    assert list(blamed(result)) == ["aten.remainder"]
    assert (result.blockers[0].module, result.blockers[0].kind) == ("layers.7", "wrong result")
    assert result.message.startswith("values differ")


def test_an_op_that_is_wrong_to_no_effect_is_passed_over(run_cell, small, blamed):
    lines = ("y = torch.sub(x, x.cos(), alpha=3) * 1e-9", "return torch.sub(x, y + 1, alpha=2)")

    result = run_cell(small(*lines), "export", "coreml")

    assert blamed(result) == {"aten.sub": lines[1]}
    assert "against float64" in result.blockers[0].detail


def test_rounding_that_piles_up_is_not_called_a_wrong_op(run_cell, small):
    lines = ("for _ in range(14):", "    x = torch.sin(9 * x)", "return x")

    result = run_cell(small(*lines, inputs="torch.randn(8, 32)"), "onnx-legacy", "onnxruntime")

    assert result.stage is Stage.COMPARE
    assert [(one.kind, one.confirmed) for one in result.blockers] == [("rounding", False)]
    assert "No op is wrong" in result.diagnosis_note


def test_all_lost_updates_are_named(run_cell, small, blamed):
    result = run_cell(small(*LEAK, setup=COUNTER), "export", "linalg")

    assert blamed(result) == {"aten.add_": LEAK[0], "python.setattr": LEAK[2]}


def test_a_trace_loses_only_the_assignment(run_cell, small, blamed):
    result = run_cell(small(*LEAK, setup=COUNTER), "trace", "libtorch")

    assert blamed(result) == {"python.setattr": LEAK[2]}


def test_a_number_that_tracing_baked_in_is_named(run_cell, small, blamed):
    lines = ("scale = x.max().item()", "return x.sin() * scale")

    result = run_cell(small(*lines), "onnx-legacy", "onnxruntime")

    assert blamed(result) == {"aten.item": lines[0]}
    assert result.blockers[0].kind == "baked in by tracing"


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
