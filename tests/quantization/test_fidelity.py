"""What counts as having kept the float32 model's answers."""

import pytest
import torch

from torch_conformance import Tolerance
from torch_conformance.quantization.fidelity import Meter
from torch_conformance.quantization.floor import Floor
from torch_conformance.tensors.comparison.call import Call

INT8 = Floor.of("int8", [Tolerance(floor=True)])


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def measured(expected, actual, **inputs):
    meter = Meter()
    meter.add(Call("", list(inputs.values()), None, names=list(inputs)), expected, actual)
    return meter


def test_an_offset_is_no_signal():
    exact = {"depth": 1000 + draw(4, 8, 8)}
    meter = measured(exact, {"depth": exact["depth"] + draw(4, 8, 8, seed=1)})
    assert meter.record("").sqnr_db == pytest.approx(0, abs=1)
    assert meter.record("").relative_l2 == pytest.approx(1e-3, rel=0.1)
    assert "the SQNR of" in INT8.shortfall(meter)


@pytest.mark.parametrize("axis", [1, -1])
def test_a_small_channel_is_judged_by_its_own_spread(axis):
    exact = draw(2, 50, 6) * torch.tensor([300, 300, 300, 300, 0.2, 300])
    lost = exact.index_fill(-1, torch.tensor(4), 0)
    meter = measured(*({"found": one.movedim(-1, axis)} for one in (exact, lost)))
    assert meter.record("").sqnr_db > 60
    assert "4] is" in INT8.shortfall(meter)


@pytest.mark.parametrize("rows", [1, 4, 12, 100])
def test_even_noise_on_many_channels_meets_the_floor(rows):
    exact = (draw(rows, 1000) - 1).relu()
    noisy = exact + 0.05 * exact.std() * draw(rows, 1000, seed=1)
    assert INT8.shortfall(measured({"features": exact}, {"features": noisy})) is None


def test_padded_positions_do_not_count():
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]])
    exact = draw(2, 4, 16)
    actual = exact.where(mask.bool()[..., None], 50)
    assert INT8.shortfall(measured(exact, actual, attention_mask=mask)) is None
    assert INT8.shortfall(measured(exact, actual, key_padding_mask=1 - mask)) is None
    assert INT8.shortfall(measured(exact, actual, token_type_ids=mask))


def test_a_changed_prediction_counts_where_the_model_was_sure():
    exact = 10 * torch.eye(30)
    exact[0, 1] = 9.9
    near_tie, sure = exact.clone(), exact.clone()
    near_tie[0, 1], sure[2, 2], sure[2, 3] = 10.1, 4.9, 5.1
    assert INT8.shortfall(measured({"logits": exact}, {"logits": near_tie})) is None
    loose = Floor.of("int8", [Tolerance(floor=True, min_sqnr_db=0)])
    assert "96.6% of the model's sure" in loose.shortfall(measured(exact, sure))


def test_a_nan_or_a_changed_index_misses_the_floor():
    exact = draw(1, 3, 4000)
    assert INT8.shortfall(measured(exact, exact.index_fill(-1, torch.tensor(7), torch.nan)))
    labels = torch.arange(20)
    assert "90.0% of the integer" in INT8.shortfall(measured(labels, labels.clamp(max=17)))


def test_without_the_floor_only_what_the_user_has_set_is_asked():
    assert Floor.of("int8", [Tolerance(rtol=0.1)]) is None
    assert Floor.of("int8", [Tolerance(min_sqnr_db=9)]) == Floor(9, 9)
