"""Each rewrite against the op that it replaces, over edge values."""

import math

import pytest
import torch
from form_examples import EXAMPLES, high_rank
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves

from torch_conformance.contracts.registry import find_recipe
from torch_conformance.recipes.forms.catalog import REWRITES
from torch_conformance.recipes.rewriting import rewrite
from torch_conformance.recipes.rewriting.rewriter import Rewriter
from torch_conformance.recipes.rewriting.tidying import as_pairs

MILD = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 0.24, -0.26, 2.5, -3.0, 1.7]
FINITE = [*MILD, 1e-7, -3e-6, 1e-20, 80.0, -80.0, 12345.678, -5e7]
VALUES = {
    "mild": MILD,
    "finite": FINITE,
    "edge": [*FINITE, 1e30, -1e30, math.inf, -math.inf, math.nan],
    "small": [-3, -2, -1, 0, 1, 2, 3],
    "ints": [-7, -1, 0, 1, 6, 2**24 + 1, -47609146, 2**26 - 3],
    "divisors": [-7, -1, 1, 3, 2**20 + 1, -(2**26)],
    "flags": [False, True],
    "complex": [complex(a, b) for a in MILD[:6] for b in MILD[5:]],
}
#: Their results are tiny for tiny operands, and must keep their digits.
EXACT_NEAR_ZERO = {"by-exp-and-log", "by-atan"}


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return tuple(tree_leaves(self.function(*tensors)))


def drawn(arguments, seed):
    generator = torch.Generator().manual_seed(seed)

    def draw(one):
        values = torch.tensor(list(VALUES.get(one.kind, one.kind)))
        values = values.int() if one.kind in ("ints", "divisors") else values
        return values[torch.randint(len(values), one.shape, generator=generator)]

    return tuple(map(draw, arguments))


def test_every_rewrite_has_examples():
    assert {name.partition(".")[0] for name in EXAMPLES} == {one.name for one in REWRITES}


@pytest.mark.parametrize(
    ("name", "function", "arguments"),
    [
        pytest.param(name, function, arguments, id=f"{name}-{number}")
        for name, examples in EXAMPLES.items()
        for number, (function, *arguments) in enumerate(examples)
    ],
)
def test_a_rewrite_gives_what_the_op_gives(name, function, arguments):
    model = Calling(function)
    rewriter = Rewriter(torch.export.export(model, drawn(arguments, 0)), [find_recipe(name)])
    rewritten = rewriter.run().module()
    assert rewriter.used == {name}

    @settings(max_examples=12, phases=[Phase.generate])
    @given(st.integers(0, 2**31))
    def agrees(seed):
        inputs = drawn(arguments, seed)
        with torch.no_grad():
            expected = [as_pairs(x.resolve_conj()) for x in model(*inputs)]
            actual = list(rewritten(*map(as_pairs, inputs)))
        atol = 0 if name in EXACT_NEAR_ZERO else 2e-5
        torch.testing.assert_close(actual, expected, rtol=2e-5, atol=atol, equal_nan=True)

    agrees()


def values_in(program):
    return [
        x
        for node in program.graph.nodes
        for x in tree_leaves(node.meta.get("val"))
        if torch.is_tensor(x)
    ]


def test_no_tensor_of_a_higher_rank_is_left():
    program = rewrite(torch.export.export(Calling(high_rank), (torch.rand(144),)), "limit-rank-4")

    assert max(x.dim() for x in values_in(program)) == 4


@pytest.mark.parametrize("example", EXAMPLES["complex-as-pairs"][4:])
def test_no_complex_value_is_left(example):
    program = torch.export.export(Calling(example[0]), drawn(example[1:], 0))

    assert not any(x.is_complex() for x in values_in(rewrite(program, "complex-as-pairs")))


def test_state_and_random_numbers_are_not_folded():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", torch.zeros(2))

        def forward(self, x):
            self.count += 1
            return x + self.count.exp(), torch.rand(2)

    folded = rewrite(torch.export.export(Counter(), (torch.ones(2),)), "fold-constants").module()
    first, second = folded(torch.zeros(2)), folded(torch.zeros(2))

    assert second[0].tolist() == pytest.approx([math.exp(2)] * 2)
    assert not torch.equal(first[1], second[1])


def test_a_dynamic_size_stays_dynamic():
    model = Calling(lambda x: x.roll(1, 1).cumsum(0).tril())
    shapes = (({0: torch.export.Dim.DYNAMIC},),)
    program = torch.export.export(model, (torch.rand(4, 3),), dynamic_shapes=shapes)
    rewriter = Rewriter(
        program, list(map(find_recipe, ("move-by-slices", "scan-by-doubling", "triangle-by-mask")))
    )
    longer = torch.rand(9, 3)

    torch.testing.assert_close(rewriter.run().module()(longer), model(longer))
    assert rewriter.used == {"move-by-slices", "triangle-by-mask"}


def test_a_rewrite_applies_to_what_a_later_one_produces():
    program = torch.export.export(Calling(lambda x: x.flip(0)), (torch.rand(3, 2),))

    rewritten = rewrite(program, "lookup-by-comparison", "move-by-slices")

    assert not {"aten.flip.default", "aten.index_select.default"} & {
        str(node.target) for node in rewritten.graph.nodes
    }
