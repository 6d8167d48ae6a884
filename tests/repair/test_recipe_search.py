import pytest

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.registry import recipes
from torch_conformance.repair.search import search_recipes


@pytest.fixture
def way_for(engine, make_cell, suite):
    def find(*arguments, known=None):
        engine.pool.discard_preparation()
        cell = make_cell(*arguments)
        return search_recipes(engine.run, cell, engine.run(cell, suite.folder / "cell"), known)

    return find


@pytest.mark.parametrize(
    ("model", "recipe"), [("bert", "persistent-buffers"), ("gpt2", "reshape-views")]
)
def test_the_way_to_linalg_is_found_unaided(way_for, model, recipe):
    way = way_for(f"models/{model}.py:build", "export", "linalg")

    assert way.result.status == "pass"
    assert [one.name for one in way.recipes] == [recipe]


def test_a_recipe_that_claims_too_much_is_dropped(way_for, small):
    idle = Recipe("idle", Point.MODULE, "copy:copy", removes=("*",))
    setup = "self.register_buffer('scale', torch.rand(4), persistent=False)"
    known = [idle, recipes()["persistent-buffers"]]

    way = way_for(small("return x * self.scale", setup=setup), "export", "linalg", known=known)

    assert way.found
    assert way.recipes == (known[1],)
    assert "persistent_buffers(model)" in way.code()
    compile(way.code(), "export_script.py", "exec")


def test_where_no_recipe_fits_the_failure_stands(way_for, small):
    way = way_for(small("return x.lgamma()"), "export", "linalg")

    assert (way.found, way.recipes, way.result.confirmed_ops) == (False, (), {"aten.lgamma"})


def test_explain_prints_the_set_that_it_saw_pass_with_the_cells_axes(suite, small):
    setup = "self.register_buffer('scale', torch.rand(4), persistent=False)"
    suite.model(small("return x * self.scale", setup=setup))
    routes = "exporters: export\nbackends: tosa\ninclude: {precision: float16}"
    suite.write("matrix.yaml", f"models: {{m: 'model.py:build'}}\n{routes}")
    cell = "m/export/tosa:precision=float16"
    assert suite.conformance("run", "--cell", cell, "--out", "out").code == 1

    ran = suite.conformance("explain", "out", cell, "--try-recipes")

    assert ran.code == 0, ran.text
    assert "precision: float16, recipes: [persistent-buffers]" in ran.out
    assert "persistent_buffers(model)" in ran.out


def test_explain_tries_recipes_where_the_matrix_switches_diagnosis_off(suite, small):
    suite.model(small("return x.lgamma()"))
    suite.write("fix.py", "def avoid(model):\n    pass\n")
    suite.write(
        "matrix.yaml",
        """
        models: {m: {source: 'model.py:build', diagnose: false}}
        exporters: export
        backends: tosa
        recipes: {avoid: {source: 'fix.py:avoid', point: module, removes: [aten.lgamma]}}
        """,
    )
    assert suite.conformance("run", "--out", "out").code == 1

    ran = suite.conformance("explain", "out", "m/export/tosa", "--try-recipes")

    assert "m/export/tosa+avoid:" in ran.out
