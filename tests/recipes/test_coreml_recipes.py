"""Each Core ML recipe mends a cell that fails without it, and still matches the unchanged model."""

import pytest

from torch_conformance.recipes.coreml import RECIPES

CASES = [
    ("coreml-decompose", "export", "convert", "torch.diag(x[0]) + x.new_ones(4), x[...]"),
    (
        "coreml-new-ones",
        "trace",
        "convert",
        "x.new_ones(x.shape[0], 1) + x, x.new_ones((), dtype=torch.long) + x.argmax(0)",
    ),
    ("coreml-mask-operators", "export", "convert", "((x > 0) & (x < 1)) ^ ((x > 0.5) | (x < -1))"),
    ("coreml-mask-operators", "trace", "convert", "((x > 0) & (x < 1)) ^ ((x > 0.5) | (x < -1))"),
    (
        "coreml-alpha",
        "export",
        "compare",
        "x.add(x * x, alpha=2), x.sub(x.cos(), alpha=0.5), 1 - x",
    ),
    ("coreml-alpha", "trace", "convert", "x.sub(x.cos(), alpha=3), torch.rsub(x, 2, alpha=3)"),
    (
        "coreml-integer-clamp",
        "trace",
        "compare",
        "(x * 4).long().clamp(min=0), (x * 4).long().clamp(max=1), x.clamp(min=0.5)",
    ),
    (
        "coreml-integers",
        "export",
        "convert",
        "torch.stack([x.argmax(1).clamp(min=1), x.argmin(1)])",
    ),
    ("coreml-narrow", "trace", "convert", "x.narrow(1, -2, 2), x[x[:, 0] < 99].narrow(1, 1, 2)"),
    ("coreml-reciprocal", "export", "compare", "1 / (x * 0.001)"),
]
NAMES = [f"{recipe}-{exporter}" for recipe, exporter, *_ in CASES]


@pytest.mark.parametrize(("recipe", "exporter", "stage", "expression"), CASES, ids=NAMES)
def test_a_cell_fails_without_the_recipe_and_matches_with_it(
    recipe, exporter, stage, expression, engine, make_cell, suite
):
    source = f"""
        class Model(nn.Module):
            def forward(self, x):
                return {expression}

        def build():
            return Model(), (torch.randn(3, 4),)
    """
    cells = [make_cell(source, exporter, "coreml", recipes) for recipes in ([], [recipe])]
    engine.pool.discard_preparation()
    plain, mended = (engine.run(cell, suite.folder / "cell") for cell in cells)
    assert (plain.status, plain.stage) == ("fail", stage), plain.message
    assert mended.comparison and mended.comparison.matches, mended.message


def test_every_recipe_has_a_case_and_is_in_the_docs(repository):
    page = (repository / "docs" / "coreml.md").read_text()
    # tests/repair/test_dynamic_shapes.py has the cases of those for dynamic sizes.
    dynamic = {"coreml-dynamic-sizes", "coreml-recurrent"}
    assert {recipe.name for recipe in RECIPES} - dynamic == {case[0] for case in CASES}
    assert [recipe.name for recipe in RECIPES if f"`{recipe.name}`" not in page] == []
