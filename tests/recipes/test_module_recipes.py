"""A recipe for Python code gives the model's results, or refuses the model or the call."""

import copy
import itertools

import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

from torch_conformance.contracts.recipe import Refusal
from torch_conformance.recipes.python_code.known_values import constants_as_numbers
from torch_conformance.recipes.python_code.packing import padded_sequences
from torch_conformance.recipes.python_code.routing import dense_routing
from torch_conformance.recipes.python_code.rows import SpareRowsShow
from torch_conformance.recipes.state import ExplicitState

ROWS = torch.tensor([[1.0, 2.0, 0.5], [-3.0, 1.0, 2.0], [2.0, -1.0, 4.0]])


class Step(nn.Module):
    def __init__(self, step):
        super().__init__()
        torch.manual_seed(0)
        self.step, self.linear, self.gru = step, nn.Linear(3, 3), nn.GRU(3, 3)
        self.register_buffer("count", torch.ones(2))

    def forward(self, *inputs):
        return self.step(self, *inputs)


def changed(recipe, step):
    model = Step(step).eval()
    recipe(model)
    return model


def on_chosen(expert):
    def step(model, x):
        out, mask = x.clone(), x[:, 0] > 0
        out[mask] = expert(model, x[mask])
        return out

    return step


def guarded_by(is_empty):
    def step(model, x):
        out, (rows,) = torch.zeros_like(x), torch.where(x[:, 0] > 0)
        if not is_empty(rows):
            out.index_add_(0, rows, model.linear(x[None, rows].reshape(-1, 3)))
        return out

    return step


def divided_by_count(model, x):
    return on_chosen(lambda _, rows: rows * 2)(model, x) / (x[:, 0] > 0).sum().item()


def over_used_columns(model, x):
    out = torch.zeros_like(x)
    for column in (x[0] > 0).nonzero().flatten().tolist():
        rows = x[:, column] > 0
        out[rows] += model.linear(x[rows])
    return out


def changes_its_mask(model, x):
    out, mask = x.clone(), x[:, 0] > 0
    out[mask] = x[mask] * 2
    mask &= x[:, 1] > 0
    out[mask] = x[mask] * 5
    return out


def counts_from_the_end(model, x):
    out, (rows,) = x.clone(), torch.where(x[:, 0] > 0)
    out[rows - 3] = x[rows] * 2
    return out


@pytest.mark.parametrize(
    "step",
    [
        on_chosen(lambda model, rows: model.linear(rows).softmax(-1)),
        on_chosen(lambda _, rows: rows.view(rows.shape[0], 3, 1).sum(2).T.T),
        guarded_by(lambda rows: rows.shape[0] == 0),
        guarded_by(lambda rows: len(rows) == 0),
        guarded_by(lambda rows: rows.numel() < 1),
        divided_by_count,
        over_used_columns,
        changes_its_mask,
        counts_from_the_end,
    ],
)
def test_dense_routing_is_right_for_every_choice(step):
    model = changed(dense_routing, step)
    model(ROWS)
    exported = torch.export.export(model, (ROWS,)).module()

    for signs in itertools.product([1.0, -1.0], repeat=3):
        x = ROWS * torch.tensor(signs)[:, None]
        torch.testing.assert_close(exported(x), Step(step)(x))


def with_a_fallback(model, x):
    out, mask = x.clone(), x[:, 0] > 0
    if mask.any():
        out[mask] = x[mask] * 2
    else:
        out = out + 1
    return out


def stops_at_the_first(model, x):
    out = x.clone()
    for column in (1, 2):
        mask = x[:, column] > 0
        if mask.any():
            out[mask] = x[mask] * 2
            break
    return out


def sums_over_found(model, x):
    for row in (x[:, 0] > 0).nonzero():
        x = x + model.linear.weight[row[0]]
    return x


@pytest.mark.parametrize(
    "step",
    [
        on_chosen(lambda _, rows: rows - rows.mean(0)),
        on_chosen(lambda _, rows: rows / rows.amax()),
        on_chosen(lambda _, rows: rows.softmax(0)),
        on_chosen(lambda _, rows: rows.cumsum(0)),
        on_chosen(lambda _, rows: rows @ rows.T @ rows),
        on_chosen(lambda _, rows: rows / len(rows)),
        on_chosen(lambda _, rows: rows * (1.0 / rows.shape[0])),
        on_chosen(lambda _, rows: rows * 2 if rows.size(0) > 100 else rows),
        with_a_fallback,
        stops_at_the_first,
        sums_over_found,
    ],
)
def test_dense_routing_refuses_a_model_that_spare_rows_would_change(step):
    with pytest.raises(SpareRowsShow):
        changed(dense_routing, step)(ROWS)


STEPS = torch.linspace(-1, 1, 24).view(4, 2, 3)


def packed(model, x, lengths):
    return model.gru(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))[0]


def test_padded_sequences_refuses_a_call_whose_result_the_padding_changes():
    def step(*arguments):
        return rnn.pad_packed_sequence(packed(*arguments))[0].mean(0)

    model = changed(padded_sequences, step)
    full, short = torch.tensor([2, 4]), torch.tensor([2, 1])
    exported = torch.export.export(model, (STEPS, full)).module()

    torch.testing.assert_close(
        model.restore_outputs(exported(STEPS, full)), Step(step)(STEPS, full)
    )
    assert exported(STEPS, short)["output"].isnan().all()
    with pytest.raises(Refusal, match="total_length"):
        model.restore_outputs(exported(STEPS, short))


@pytest.mark.parametrize(
    "step",
    [
        lambda *arguments: rnn.pad_packed_sequence(packed(*arguments), total_length=5)[0],
        lambda model, x, _: rnn.pad_packed_sequence(packed(model, x, [1, 3]))[0].mean(0),
        lambda model, x, lengths: model.gru(
            (own := packed(model, x, lengths))._replace(data=model.linear(own.data))
        )[1],
    ],
)
def test_padded_sequences_needs_no_check_where_the_longest_does_not_matter(step):
    short = torch.tensor([2, 1])

    torch.testing.assert_close(
        changed(padded_sequences, step)(STEPS, short), Step(step)(STEPS, short)
    )


@pytest.mark.parametrize("use", [lambda x: x.data.mean(0), lambda x: x.batch_sizes.sum(), tuple])
def test_padded_sequences_refuses_a_model_that_would_read_the_padding(use):
    model = changed(padded_sequences, lambda *arguments: use(packed(*arguments)))

    with pytest.raises(SpareRowsShow):
        model(STEPS, torch.tensor([4, 1]))


def test_a_buffer_that_is_written_through_a_view_is_no_constant():
    def step(model, x):
        scale = float(model.count[0])
        model.count.view_as(x).add_(x)
        return x * scale

    with pytest.raises(ValueError, match="count, which is no constant"):
        torch.export.export(changed(constants_as_numbers, step), (torch.ones(2),))


@pytest.mark.parametrize(
    "write",
    [
        lambda model, x: model.count.data.add_(x),
        lambda model, x: setattr(model.count, "data", model.count + x),
    ],
)
def test_a_write_that_changes_nothing_in_the_example_is_still_state(write):
    def step(model, x):
        write(model, x)
        return model.count * 2

    assert len(ExplicitState(copy.deepcopy(Step(step))).initial_state(torch.zeros(2))) == 1
