"""Whole cells on a host without Core ML."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="Core ML itself runs these")


def model(expression, inputs="torch.randn(3, 4)"):
    return f"""
        class Model(nn.Module):
            def forward(self, x):
                return {expression}

        def build():
            return Model(), ({inputs},)
    """


DETECTOR = """
    from torchvision.ops import batched_nms

    class Detector(nn.Module):
        def forward(self, boxes, scores):
            confident = scores > 0.3
            boxes, scores = boxes[confident], scores[confident]
            return boxes[batched_nms(boxes, scores, (scores > 0.6).long(), 0.5)]

    def build():
        corners = torch.rand(8, 2) * 10
        return Detector(), (torch.cat([corners, corners + 6], 1), torch.linspace(0.1, 0.9, 8))
"""

ACCUMULATOR = """
    class Accumulator(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.tensor([5.0, 6.0, 7.0]))

        def forward(self, x):
            self.total.add_(x)
            return self.total * 2

    def build():
        return Accumulator(), (torch.rand(3) + 1,)
"""

OWN_TRANSLATION = """
    from coremltools.converters.mil import Builder as mb
    from coremltools.converters.mil import register_torch_op

    def translate_hypot(options):
        @register_torch_op
        def hypot(context, node):
            x, y = (mb.square(x=context[name]) for name in node.inputs)
            context.add(mb.sqrt(x=mb.add(x=x, y=y), name=node.name))
"""


@pytest.mark.parametrize(("exporter", "backend"), [("export", "coreml"), ("trace", "coreml-nn")])
def test_a_match_is_converted_and_never_a_pass(exporter, backend, run_cell):
    result = run_cell(model("x.softmax(1) @ x.T"), exporter, backend)
    assert (result.status, result.emulated) == ("converted", True)
    assert result.comparison.matches
    assert result.comparison.max_error < 1e-6
    assert result.out_of_reach == ["compile", "load", "run", "compare"]


def test_a_dropped_alpha_is_caught_without_a_mac(run_cell):
    result = run_cell(model("torch.sub(x, x.flip(0), alpha=3)"), "export", "coreml")
    assert (result.status, result.stage, result.emulated) == ("fail", "compare", True)
    assert result.comparison.relative_l2 > 0.1
    assert result.confirmed_ops == {"aten.sub"}


@pytest.mark.parametrize("backend", ["coreml", "coreml-nn"])
def test_a_detector_that_converts_and_would_not_compile_fails_at_compile(backend, run_cell):
    result = run_cell(DETECTOR, "trace", backend)
    assert (result.status, result.stage, result.emulated) == ("fail", "compile", True)
    assert "cond must return the same types from both branches" in result.message
    (blocker,) = result.blockers
    assert (blocker.op, blocker.code) == ("prim.If", "if boxes.numel() == 0:")


def test_a_missing_and_a_broken_translation_fail_convert_together(run_cell):
    result = run_cell(model("torch.diag(x[0]).sub(x[1], alpha=2)"), "trace", "coreml")
    assert (result.status, result.stage, result.emulated) == ("fail", "convert", False)
    found = [(blocker.op, blocker.kind) for blocker in result.blockers]
    assert found == [("aten.diag", "no translation"), ("aten.sub", "translation fails")]
    assert all(blocker.source.endswith("model.py:5") for blocker in result.blockers)


def test_an_op_that_cannot_be_evaluated_is_named_and_fails_nothing(run_cell):
    result = run_cell(model("x + 0 * torch.rand(3, 4)"), "trace", "coreml")
    assert (result.status, result.comparison) == ("converted", None)
    assert "op random_uniform cannot be evaluated" in result.message


def test_integers_may_come_back_narrower_but_not_as_floats(run_cell):
    assert run_cell(model("x.argmax(1)"), "trace", "coreml").comparison.matches
    result = run_cell(model("x.argmax(1)"), "trace", "coreml-nn")
    assert (result.status, result.stage) == ("fail", "compare")
    assert "is float32, eager gives int64" in result.message


@pytest.mark.parametrize("exporter", ["export", "trace"])
def test_state_starts_from_the_buffer_and_lasts_between_calls(exporter, run_cell):
    result = run_cell(ACCUMULATOR, exporter, "coreml")
    assert (result.status, result.comparison.matches) == ("converted", True)
    assert result.comparison.calls > 1
    assert any("always float16" in note for note in result.notes)


@pytest.mark.parametrize("exporter", ["export", "trace"])
def test_dynamic_shapes(exporter, run_cell):
    source = """
        from torch_conformance import Case, Inputs

        class Positions(nn.Module):
            def forward(self, x):
                return x.softmax(0) + torch.arange(x.shape[0])[:, None]

        def build():
            return Case(Positions(), [Inputs(torch.randn(5, 4))], dynamic={"x": {0: "rows"}})
    """
    result = run_cell(source, exporter, "coreml", shapes="dynamic")
    assert (result.status, result.comparison.matches) == ("converted", True)


def test_float16_is_emulated_and_bfloat16_is_refused(run_cell):
    half = run_cell(model("x.tanh() * x"), "export", "coreml", precision="float16")
    assert (half.status, half.comparison.matches) == ("converted", True)
    brain = run_cell(model("x.tanh() * x"), "trace", "coreml", precision="bfloat16")
    assert (brain.status, brain.stage) == ("fail", "convert")
    assert "Core ML has no bfloat16" in (brain.tool_message or brain.message)


def test_a_users_translation_serves_its_cell_and_no_other(engine, make_cell, suite):
    suite.write("own.py", OWN_TRANSLATION)
    own = {"hypot": {"source": "own.py:translate_hypot", "point": "options"}}
    source = model("torch.hypot(x, x + 1)")
    patched = make_cell(source, "trace", "coreml", ["hypot"], own_recipes=own)
    plain = make_cell(source, "trace", "coreml")
    engine.pool.discard_preparation()

    first, second = (engine.run(cell, suite.folder / "cell") for cell in (patched, plain))

    assert (first.status, first.comparison.matches) == ("converted", True)
    assert (second.status, second.stage) == ("fail", "convert")
    assert "hypot" in second.message
