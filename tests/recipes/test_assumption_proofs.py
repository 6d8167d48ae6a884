"""A recipe with an assumption is proved for the model, checked in each call, or not taken."""

import contextlib
import random

import pytest
import torch
import torch.nn.functional as F
from test_rewrites import Calling

from torch_conformance.contracts.registry import recipes
from torch_conformance.recipes.proofs.assumptions import no_float64_arithmetic, program_fits_int32
from torch_conformance.recipes.proofs.facts import Facts, Premises, Unproved, all_nodes
from torch_conformance.recipes.rewriting import rewrite

IDS, TABLE, INT32 = torch.tensor([[3, 15, 400]]), torch.rand(97, 2), 2**31 - 1


def proved(proof, function, *inputs, declared=None):
    program = torch.export.export(Calling(function), inputs)
    premises = Premises(inputs, declared or {})
    proof(Facts.of(program, premises), list(all_nodes(program.graph)))
    return premises.proved


def test_every_built_in_assumption_is_enforced():
    assert [name for name, one in recipes().items() if not one.is_enforced] == []


def scaled_in_place(ids):
    copy = ids.clone()
    copy[0].mul_(1009)
    return copy % 97


def scaled_without_gradients(ids):
    with torch.no_grad():
        return ids * 1009 % 97


@pytest.mark.parametrize(
    ("function", "largest"),
    [
        (lambda ids: F.embedding(ids * 1009 % 97, TABLE), 2**21 - 1),
        (lambda ids: (ids * ids).float(), 2**15 - 1),
        (lambda ids: TABLE[ids * 0 + ids // 5], INT32),
        (lambda ids: (ids != 1).long().cumsum(1) + 1, INT32),
        (scaled_in_place, 2**21 - 1),
        (scaled_without_gradients, 2**21 - 1),
    ],
)
def test_inputs_are_kept_to_where_int32_is_enough(function, largest):
    assert proved(program_fits_int32, function, IDS) == {0: (-largest, largest)}


def test_a_declared_range_is_proved_whole_or_not_at_all():
    assert proved(program_fits_int32, lambda x: x * 1009, IDS, declared={0: (0, 50_000)}) == {}
    with pytest.raises(Unproved, match=r"aten\.mul"):
        proved(program_fits_int32, lambda x: x * 1009, IDS, declared={0: (0, 10**7)})


def test_one_input_does_not_take_the_room_that_another_needs():
    found = proved(program_fits_int32, lambda a, b: (a * a, b - 1), IDS, IDS.clone())

    assert (found[0][1], found[1][1]) == (2**15 - 1, 2**30 - 1)


@pytest.mark.parametrize(
    ("function", "holds"),
    [
        (lambda x: (x * 1e6).long() % 7, False),
        (lambda x: x.argmax(0) > 2**40, False),
        (lambda x: x.argmax(0) + torch.tensor(2**20) ** 2, False),
        (lambda x: ((top := x.topk(2))[0].div_(x[:2]), top[1] + 1), True),
        (lambda x: (x.sigmoid() * 1e6).long() % 7, True),
        (lambda x: TABLE[(x.floor().long() + 1).clamp(0, 96)], True),
    ],
)
def test_integers_that_come_from_floats_and_constants(function, holds):
    with contextlib.nullcontext() if holds else pytest.raises(Unproved):
        proved(program_fits_int32, function, torch.rand(3))


def test_a_model_that_computes_in_float64_is_not_narrowed():
    proved(no_float64_arithmetic, lambda x: x * torch.ones(3).double().exp().float(), torch.rand(3))
    with pytest.raises(Unproved, match="float64"):
        proved(no_float64_arithmetic, lambda x: (x.double() + 1e9).float(), torch.rand(3))


def test_a_rewrite_is_not_applied_where_its_proof_fails():
    def ops_after(declared):
        program = torch.export.export(Calling(lambda x: x.sort()[0]), (IDS,))
        premises = Premises([IDS], declared)
        with premises.in_force():
            return len(rewrite(program, "in-float32.aten.sort").graph.nodes), premises.proved

    (changed, proved_range), (unchanged, _) = ops_after({}), ops_after({0: (0, 2**30)})

    assert changed > unchanged
    assert proved_range == {0: (1 - 2**24, 2**24 - 1)}


def test_a_check_that_the_export_relies_on_is_not_dropped():
    program = torch.export.export(Calling(lambda x: x[x > 0] + x), (torch.ones(3),))

    with pytest.raises(RuntimeError, match="assertion"):
        rewrite(program, "drop-assertions").module()(torch.tensor([1.0, -1.0, -1.0]))


STEPS = [
    *(torch.add, torch.sub, torch.mul, torch.maximum, torch.minimum, torch.bitwise_and),
    *(torch.bitwise_xor, lambda x, y: x % (y.abs() + 1), lambda x, y: x.fmod(7) - 3 * y),
    *(lambda x, y: x // (y.abs() + 1), lambda x, y: x.div(-3, rounding_mode="trunc")),
    *(lambda x, y: x.cumsum(0), lambda x, y: x.sort()[1], lambda x, y: x.clamp(-2, 9) ** 3),
    *(lambda x, y: torch.where(x > y, ~x, 5), lambda x, y: x.index_add(0, y % 4, y)),
    *(lambda x, y: (x.float() / 3).round().long(), lambda x, y: x.byte().long() << 2),
    *(lambda x, y: x.diff(prepend=y[:1]), lambda x, y: x.outer(y) @ y, lambda x, y: 1 - x),
]


@pytest.mark.parametrize("seed", range(len(STEPS)))
def test_no_value_exceeds_the_bound_that_was_proved(seed):
    first, second = STEPS[seed], random.Random(seed).choice(STEPS)

    def function(x, y):
        return second(first(x, y), y)

    inputs = (torch.arange(4), torch.arange(4))
    program = torch.export.export(Calling(function), inputs)
    facts = Facts.of(program, Premises(inputs, {0: (-20, 9), 1: (-3, 12)}))
    generator = torch.Generator().manual_seed(seed)
    draws = (
        [
            torch.randint(low - 9, high + 9, (4,), generator=generator).clamp(low, high)
            for low, high in ((-20, 9), (-3, 12))
        ]
        for _ in range(300)
    )
    largest = max(int(function(*one).abs().max()) for one in draws)
    results = program.graph.output_node().all_input_nodes

    facts.show_below(2**31, results)
    with pytest.raises(Unproved):
        facts.show_below(largest, results)
