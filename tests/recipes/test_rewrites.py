"""Each rewrite against the op that it replaces, over drawn shapes, types and edge values."""

import math

import pytest
import torch
import torch.nn.functional as F
from form_examples import EXAMPLES, high_rank
from form_trials import Rewriting, Trial, assert_agree, results_of
from torch.utils._pytree import tree_leaves

from torch_conformance.contracts.registry import find_recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.recipes.forms.catalog import REWRITES
from torch_conformance.recipes.rewriting import rewrite
from torch_conformance.recipes.rewriting.rewriter import Rewriter
from torch_conformance.recipes.rewriting.tidying import as_pairs

TRIALS = 32
#: Their results are tiny for tiny operands, and must keep their digits.
EXACT_NEAR_ZERO = {"by-exp-and-log", "by-atan", "variance-by-means", "product-by-halving"}
#: PyTorch's own kernels for these differ in how far they let an infinity spread.
MIXING = {"complex-as-pairs", "explicit-attention", "resize-by-matrices", "variance-by-means"}
MIXING |= {"resize-by-lookup"}
#: They act on a graph, so each of their trials is an export.
NEED_EXPORT = {"fold-constants", "both-branches", "drop-assertions"}


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return tuple(tree_leaves(self.function(*tensors)))


def rewritten(names, function, *operands, dynamic=None):
    """The function after the rewrites, and the names of those that changed it."""
    shapes = dynamic and ((dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC),),)
    program = torch.export.export(Calling(function), operands, dynamic_shapes=shapes)
    rewriter = Rewriter(program, list(map(find_recipe, names.split())))
    return rewriter.run().module(), rewriter.used


def judge(name, actual, function, operands, dtype):
    floor = 0 if name in EXACT_NEAR_ZERO else 1
    assert_agree(
        actual,
        function,
        operands,
        dtype,
        floor=floor,
        mixes=name in MIXING,
        spreads_nan="finite" in find_recipe(name).assumption,
    )


def test_every_rewrite_has_examples():
    assert {name.partition(".")[0] for name in EXAMPLES} == {one.name for one in REWRITES}


def test_a_rewrite_must_say_what_it_assumes():
    with pytest.raises(TypeError, match="assumption"):
        Rewrite("mine", form="my.forms:mine")


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_form_gives_what_the_op_gives(name):
    seen, taken = set(), set()
    for seed in range(4 if name in NEED_EXPORT else TRIALS):
        for function, *described in EXAMPLES[name]:
            trial = Trial(seed)
            operands, dtype = trial.operands(described), trial.float_type
            try:
                with torch.inference_mode():
                    results_of(function, operands, dtype)
            except (RuntimeError, ValueError, IndexError, AssertionError):
                assert seed, "PyTorch does not take the example"
                continue
            taken |= {x.dtype for x in operands}
            if name in NEED_EXPORT:
                module, was_used = rewritten(name, function, *operands)
                actual = module(*operands)
            else:
                # In this mode an op that merely calls others is seen whole.
                with torch.inference_mode():
                    copies = [x.clone() for x in operands]
                    with Rewriting(find_recipe(name)) as rewriting:
                        actual = results_of(function, copies, dtype)
                was_used = rewriting.was_used
            with torch.inference_mode():
                judge(name, actual, function, operands, dtype)
            seen |= {(x.shape, x.dtype) for x in operands if was_used}

    assert len({shape for shape, _ in seen}) > 1
    assert torch.float16 not in taken - {dtype for _, dtype in seen}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_exported_program_is_rewritten(name):
    for function, *described in EXAMPLES[name]:
        trial = Trial(0)
        module, used = rewritten(name, function, *trial.operands(described))
        assert used == {name}
        for _ in range(4):
            operands = trial.operands(described)
            with torch.no_grad():
                actual = module(*map(as_pairs, operands))
                judge(name, actual, function, operands, torch.float32)


def half(value, *shape):
    return torch.full(shape, value, dtype=torch.float16)


def attention(x):
    return F.scaled_dot_product_attention(x, x, x)


def strided(x):
    return x.t().clone(memory_format=torch.contiguous_format).unsqueeze(0).as_strided([4], [1])


@pytest.mark.parametrize(
    ("name", "function", "x"),
    [
        ("variance-by-means", torch.std, torch.linspace(-2, 2, 70_000).half()),
        ("plain-operands.aten.div", lambda x: x / 100_000, half(30_000, 2)),
        ("explicit-attention", attention, half(100, 1, 2, 64)),
        ("average-pool-by-slices", lambda x: F.avg_pool2d(x, 7), half(2000, 1, 7, 7)),
        ("reduce-one-dimension", torch.sum, torch.stack([half(6e4, 2), half(-6e4, 2)])),
        (
            "limit-rank-4",
            lambda x: x.sum((3, 4)),
            half(6e4, 1, 1, 1, 2, 2) * half(1, 2).cumsum(0).cos().sign(),
        ),
        ("multiply-out-powers", lambda x: x**-2 * 1000, half(300, 2)),
        ("scan-by-doubling", lambda x: x.cumprod(0), torch.tensor([0, 1e20, 1e20])),
        ("product-by-halving", torch.prod, torch.tensor([1e20, 1e-20] * 2)),
        ("positive-dims.aten.flip", lambda x: strided(x).flip(-1), torch.arange(6.0).view(2, 3)),
        (
            "move-by-slices",
            lambda x: x.t().roll(1, 0)[1:].as_strided([2, 2], [1, 2]),
            torch.arange(12.0).view(3, 4),
        ),
        (
            "negate-by-product",
            lambda x: (-x.t()).as_strided_scatter(x[0, :2], [2], [3], 1),
            torch.arange(6.0).view(2, 3),
        ),
    ],
)
def test_a_case_that_once_went_wrong(name, function, x):
    module, used = rewritten(name, function, x)

    assert used == {name}
    torch.testing.assert_close(module(x)[0], function(x))


def test_keys_hidden_by_infinity_take_no_share_from_those_hidden_by_the_lowest_float():
    mask = torch.tensor([[torch.finfo().min, -math.inf]])

    def function(x):
        return F.scaled_dot_product_attention(x[:, :1], x, x, mask)

    x = torch.tensor([[[1.0], [2.0]]])
    assert rewritten("explicit-attention", function, x)[0](x)[0].item() == 1


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("flat-lookup", lambda x, at: x.gather(1, at[None])),
        ("flat-lookup", lambda x, at: x[at * 0, at]),
        ("lookup-by-comparison", lambda x, at: x.index_select(1, at)),
        ("dense-scatter", lambda x, at: x.scatter(1, at[None], 0.5)),
        ("dense-scatter", lambda x, at: x.index_put((at * 0, at), x[0, :1])),
    ],
)
def test_an_index_that_pytorch_refuses_gives_no_number(name, function):
    x = torch.rand(2, 3)
    module, _ = rewritten(name, function, x, torch.tensor([2]))

    if name == "flat-lookup":
        with pytest.raises(IndexError):
            module(x, torch.tensor([3]))
    else:
        assert module(x, torch.tensor([3]))[0].isnan().any()


@pytest.mark.parametrize(
    ("name", "function", "applies"),
    [
        ("max-pool-by-slices", lambda x: F.max_pool2d(x[None], 3, 2, 1), True),
        ("average-pool-by-slices", lambda x: F.avg_pool2d(x[None], 3, 2, 1), True),
        ("variance-by-means", lambda x: x.var(1), True),
        ("topk-by-maxima", lambda x: x.topk(1)[0], True),
        ("explicit-attention", lambda x: attention(x.T[None]), True),
        ("decompose.test_rewrites.tail_sum", lambda x: tail_sum(x), False),
    ],
)
def test_a_branch_on_a_dynamic_size_is_not_baked_in(name, function, applies):
    module, used = rewritten(name, function, torch.rand(2, 8), dynamic=[1])

    assert bool(used) == applies
    for length in (3, 4, 7, 8, 9, 40):
        x = torch.rand(2, length)
        torch.testing.assert_close(module(x)[0], function(x))


@torch.library.custom_op("test_rewrites::tail_sum", mutates_args=())
def tail_sum(x: torch.Tensor) -> torch.Tensor:
    return (x[:, -32:] if x.shape[1] > 32 else x).sum(1)


tail_sum.register_fake(lambda x: x.new_empty(x.shape[0]))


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
    program = torch.export.export(Calling(example[0]), Trial(0).operands(example[1:]))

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
    assert rewriter.used == {"move-by-slices", "scan-by-doubling", "triangle-by-mask"}


def test_a_rewrite_applies_to_what_a_later_one_produces():
    program = torch.export.export(Calling(lambda x: x.flip(0)), (torch.rand(3, 2),))

    rewritten = rewrite(program, "lookup-by-comparison", "move-by-slices")

    assert not {"aten.flip.default", "aten.index_select.default"} & {
        str(node.target) for node in rewritten.graph.nodes
    }
