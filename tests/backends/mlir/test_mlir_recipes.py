"""No dead weight: each recipe mends a cell that fails without it, and knows that failure."""

from dataclasses import replace
from fnmatch import fnmatchcase

import pytest
import torch

from torch_conformance.contracts.registry import recipes as installed

X = torch.tensor([[-1.5, 0.25, 2.0], [3.0, -0.5, 1.0]])
MASK = X > 0


class Offset(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("offset", torch.arange(3.0), persistent=False)

    def forward(self, x):
        return x + self.offset


def merged_heads(x):
    heads = x.view(2, 4, 2, 3).transpose(1, 2)
    attended = torch.nn.functional.scaled_dot_product_attention(heads, heads, heads)
    return attended.transpose(1, 2).contiguous().view(8, 6)


def powers(x):
    return x**3, x**-2, x**0, x**6, x.abs() ** 0.3


CASES = {
    "persistent-buffers": ("tosa", Offset(), X),
    "reshape-views": ("linalg", merged_heads, torch.linspace(-1, 1, 48).view(2, 4, 6)),
    "linalg-dynamic-sizes": ("linalg", torch.nn.Linear(3, 4), X.repeat(4, 1, 1)),
    "drop-none-outputs": ("tosa", lambda x: (None, x + 1, None, x * 2), X),
    "tosa-float32": ("tosa", torch.nn.LayerNorm(3), X),
    "tosa-int32": ("tosa", lambda ids: (ids * 2, ids.float()), torch.tensor([[4, -1]])),
    "tosa-constants": ("tosa", lambda x: (x + 1, torch.ones(3) * 2), X),
    "tosa-integer-powers": ("tosa", powers, X),
    "tosa-bfloat16": ("tosa", torch.neg, X.bfloat16()),
    "stablehlo-inline-masks": ("stablehlo", lambda x: x.where(MASK, 0), X),
    "iree-outline-constants": ("linalg", torch.nn.Linear(3, 4).bfloat16(), X.bfloat16()),
}


def test_every_recipe_for_torch_mlir_has_a_case():
    own = {name for name, one in installed().items() if {"tosa", "linalg"} & set(one.backends)}
    # The search does not take the first two, and the third is tested with the other rewrites.
    assert own - {"decompose-upsampling", "flatten-dynamic-views", "lookup-in-copy"} <= set(CASES)


def test_flattening_alone_mends_a_merge_of_dynamic_dimensions(through):
    _, model, tensor = CASES["linalg-dynamic-sizes"]
    dynamic = [{0: "batch", 1: "length"}]

    mended = through("export/linalg+flatten-dynamic-views", model, tensor, dynamic=dynamic)

    assert mended.end == "pass", mended.message


def test_a_pass_that_eats_memory_fails_its_cell_and_is_repaired(engine, make_cell, suite):
    source = """
        class Model(nn.Module):
            def forward(self, x):
                y = x.clone()
                y[:, -2:, -4:-2] = 1
                return y

        def build():
            return Model(), (torch.randn(2, 8, 8, 4),)
    """
    cell = replace(make_cell(source, "export", "stablehlo"), diagnose=False)
    result = engine.run(cell, suite.folder / "cell")

    engine.repair(cell, result, installed())

    assert result.status == "fail" and "allocates without end" in result.message
    assert result.repair.recipes == ["move-by-slices"], result.repair.explanation


@pytest.mark.parametrize("name", CASES)
def test_a_cell_needs_the_recipe(through, name):
    recipe, (backend, model, tensor) = installed()[name], CASES[name]
    dynamic = [{0: "batch", 1: "length"}] if "dynamic" in recipe.name else ()
    plain = through(f"export/{backend}", model, tensor, dynamic=dynamic)
    assert plain.end.startswith("fail")
    assert any(fnmatchcase(plain.message, pattern) for pattern in recipe.removes), plain.message
    mended = through(f"export/{backend}+{recipe.name}", model, tensor, dynamic=dynamic)
    assert mended.end == "pass", mended.message


@pytest.mark.parametrize("recipes", ["tosa-int32+tosa-float32", "tosa-float32+tosa-int32"])
def test_narrowing_works_in_either_order(through, recipes):
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.LayerNorm(3))
    assert through(f"export/tosa+{recipes}", model, torch.tensor([[4, 1]])).end == "pass"


def test_a_float64_model_is_not_passed_off_as_float32(through):
    assert through("export/tosa+tosa-float32", torch.neg, X.double()).end == "fail at compile"
