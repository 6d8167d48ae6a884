from dataclasses import replace
from pathlib import Path

import pytest

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.registry import recipes
from torch_conformance.repair.search import search_recipes

STOPPERS = Path(__file__).with_name("stoppers.py")
BUFFER = "self.register_buffer('scale', torch.rand(4), persistent=False)"


def small(line, setup="pass"):
    return f"""
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                {setup}
            def forward(self, x):
                {line}
        def build():
            return Model(), (torch.randn(3, 4),)
        """


@pytest.fixture
def search(engine, make_cell, suite):
    def find(*arguments, known=None, shapes="static", **settings):
        engine.pool.discard_preparation()
        cell = make_cell(*arguments, shapes=shapes)
        result = engine.run(cell, suite.folder / "cell")
        assert result.status.is_failure
        return search_recipes(engine.run, cell, result, known, pool=engine.pool, **settings)

    return find


def test_every_wrong_op_is_repaired_and_the_names_replay_with_no_search(search, run_cell):
    model = small("return torch.nn.functional.avg_pool2d(x[None], 2, divisor_override=3), x % -0.3")

    found = search(model, "export", "stablehlo").record()

    assert set(found.recipes) == {"average-pool-by-slices", "floor-by-truncation"}
    assert run_cell(model, "export", "stablehlo", found.recipes).status == "pass"


@pytest.mark.parametrize(
    ("wrong", "recipe"),
    [
        ("x.clamp(0, 1).clamp(2, 3) + x", "clamp-by-comparison"),
        ("nn.AvgPool2d(2, divisor_override=3)(x[None])", "average-pool-by-slices"),
        ("nn.functional.logsigmoid(x * 40)", "logarithms-without-overflow"),
        ("(x * 1e-9 + 1e-9) * 1e9", "scalars-as-vectors.aten.add"),
    ],
)
def test_the_program_behind_onnx_is_rewritten(search, wrong, recipe):
    found = search(small(f"return {wrong}"), "onnx", "onnxruntime")

    assert found.record().recipes == [recipe]


def test_what_a_rewrite_produces_is_repaired_in_its_turn(search):
    found = search(small("return torch.fft.rfft(x).angle()"), "export", "tosa")

    assert {"complex-as-pairs", "by-atan"} <= set(found.record().recipes)
    assert found.script is not None


@pytest.mark.parametrize(
    ("model", "exporter", "backend", "recipe"),
    [
        ("constant_read", "export", "tosa", "constants-as-numbers"),
        ("function", "trace", "coreml", "inline-functions"),
        ("custom_op", "export", "tosa", "decompose.stoppers.gate"),
        ("prefixed", "export", "linalg", "fold-constants"),
        ("buffers", "onnx", "onnxruntime", "explicit-state"),
        ("written_input", "onnx", "onnxruntime", "explicit-state"),
        ("experts_by_index", "export", "linalg", "dense-routing"),
        ("experts_by_mask", "export", "linalg", "dense-routing"),
        ("packed", "onnx", "onnxruntime", "padded-sequences"),
        ("weight_norm", "script", "libtorch", "plain-weights"),
        ("idle_cast", "export", "linalg", "skip-idle-casts"),
        ("masked_encoder", "export", "linalg", "masks-as-given"),
        ("padded_bags", "export", "linalg", "dense-bags"),
        ("view_after_attention", "export", "executorch", "explicit-attention"),
    ],
)
def test_the_one_recipe_is_found(search, model, exporter, backend, recipe):
    found = search(f"{STOPPERS}:{model}", exporter, backend)

    assert found.record().recipes == [recipe]
    assert found.script is not None, found.script_problem


def test_a_recipe_that_claims_too_much_is_dropped(search):
    idle = Recipe("idle", Point.MODULE, "copy:copy", removes=("*",))
    known = [idle, recipes()["persistent-buffers"]]

    found = search(small("return x * self.scale", setup=BUFFER), "export", "tosa", known=known)

    assert found.recipes == (known[1],)


def test_a_recipe_whose_assumption_nothing_checks_is_not_taken(search):
    hopeful = replace(recipes()["persistent-buffers"], assumption="the moon is full")

    found = search(small("return x * self.scale", setup=BUFFER), "export", "tosa", known=[hopeful])

    assert not found.found


def test_a_remainder_that_the_backend_takes_in_floats_is_made_exact(search):
    model = small("return ((x.clamp(-2, 2) * 99).int() * 1_000_003) % 97")

    found = search(model, "export", "openvino")

    assert found.record().recipes == ["divide-by-estimates"]


def test_giving_up_names_the_op_and_what_was_tried(search):
    found = search(small("return x.abs().int().lgamma()"), "export", "tosa").record()

    assert (found.recipes, found.script, found.ops) == (None, None, ["aten.lgamma"])
    assert found.explanation[0].startswith("aten.lgamma(int32")
    assert "model.py:" in found.explanation[0]
    assert "Tried: plain-operands.aten.lgamma" in found.explanation[0]


def test_with_no_time_nothing_is_tried(search):
    said = []

    found = search(small("return x.sinh()"), "export", "tosa", seconds=0, say=said.append)

    assert (found.found, found.out_of_time, said) == (False, True, [])


def test_explain_prints_a_matrix_line_and_a_script_that_runs_by_itself(suite):
    suite.model(small("return x.sinh() * self.scale", setup=BUFFER))
    suite.write(
        "matrix.yaml",
        """
        models: {m: {source: 'model.py:build', diagnose: false}}
        exporters: export
        backends: tosa
        recipes: {keep: {source: 'fix.py:keep', removes: ['*state mapping*']}}
        """,
    )
    suite.write("fix.py", "def keep(model):\n    model.register_buffer('scale', model.scale)\n")
    assert suite.conformance("run", "--out", "out").code == 1

    ran = suite.conformance("explain", "out", "m/export/tosa", "--try-recipes")

    assert ran.code == 0, ran.text
    assert '- {model: "m", exporter: export, backend: tosa, recipes: [' in ran.out
    assert "by-exp-and-log: Writes hyperbolic functions" in ran.out
    suite.write("export.py", ran.out.partition("has just been run:\n\n")[2])
    assert suite.python("export.py").code == 0
    assert (suite.folder / "exported" / "model.tosa").is_file()


def test_a_backend_that_takes_no_dynamic_shapes_is_given_up_early(search):
    model = """
        from torch_conformance import Case, Inputs
        def build():
            layers = [nn.Linear(n, n + 1) for n in range(4, 10)]
            inputs = [Inputs(torch.randn(2, 3, 4))]
            return Case(nn.Sequential(*layers), inputs, dynamic={"input": {0: "batch", 1: "time"}})
        """

    found = search(model, "export", "tosa", shapes="dynamic")

    assert found.result.stage == "convert", found.result.message
    assert (found.found, found.out_of_time, len(found.unrepaired)) == (False, False, 3)
    assert found.record().sizes == ["batch=2", "time=3"]
    assert "It gets through with --size batch=2 --size time=3" in found.record().explanation[-1]


def test_no_recipe_is_tried_for_what_the_model_does_not_have(search):
    names = ("constants-as-numbers", "static-rcnn", "dense-routing", "masks-as-given")
    known, said = [recipes()[name] for name in names], []
    model = small("return x + 1 if x.sum() > 0 else x")

    found = search(model, "export", "linalg", known=known, say=said.append)

    assert (found.found, said) == (False, [])
