"""Small functions whose Python depends on the data. Each takes a module of layers, and `x`."""
# ruff: noqa: B007, SIM108

import math

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import batched_nms, nms

#: By name: the function, and whether its first dimension is to be dynamic.
MODELS = {}


class Model(nn.Module):
    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(7))
        self.cell, self.conv, self.norm = (
            nn.GRUCell(4, 4),
            nn.Conv1d(4, 4, 3, 2, 1),
            nn.LayerNorm(4),
        )
        self.register_buffer("seen", torch.zeros(4))
        self.function = function

    def forward(self, x):
        return self.function(self, x)


def model(function):
    MODELS[function.__name__] = (function, False)


def any_length(function):
    MODELS[function.__name__] = (function, True)


@model
def rescale(m, x):
    if x.max() > 2:
        x = x / 255
    return m.layers[1](m.layers[0](x).relu())


@model
def three_ways(m, x):
    if x.mean() > 0.2:
        y = m.layers[0](x)
    elif x.mean() < -0.2 and not (x[0] > 0).all():
        y = m.layers[1](x).tanh()
    else:
        return x * 2
    return y + (1 if y.sum() > 0 else 2) * (3 if x[0, 0] > 0 else 4) * x


@model
def early_exit(m, x):
    for depth, layer in enumerate(m.layers[:5]):
        x = layer(x).tanh() * 3
        if x[0].softmax(-1).max().item() > 0.6:
            break
    return m.norm(x), depth


@model
def skipped_layers(m, x):
    for layer in m.layers:
        if layer(x).mean() > 0:
            x = x + layer(x).relu()
    return x


@model
def asked_twice(m, x):
    large = x.abs().max().item() > 2
    if large:
        x = x / 2
    if x[0, 0] > 0:
        x = m.layers[0](x)
    return x * 2 if large else x


@model
def held_on_the_stack(m, x):
    def same_or_not(x):
        return x if x[0, 0] > 0 else m.layers[0](x)

    def twice_gated(x):
        y = x * 2 if x[1, 1] > 0 else x * 3
        return y + 1 if y[2, 2] > 0 else y - 1

    return torch.cat([same_or_not(x), twice_gated(x)])


@model
def held_by_the_module(m, x):
    m.factor = 2 if x[0, 0] > 0 else 3
    return x if x[1, 1] > 0 else x * m.factor


@model
def shared_on_one_side(m, x):
    y = skip = x * 2
    if x[0, 0] > 0:
        y = m.layers[0](y)
    if x[1, 1] > 0:
        return y - skip
    y += 1
    return y + skip


@model
def no_rows(m, x):
    rows = x[x > 1]
    try:
        peak = rows.max() + rows[1]
    except (RuntimeError, IndexError):
        peak = x.mean()
    return peak, rows.median(), x.clamp(0, 1).mul(255).byte()[x > 0].sort().values


@model
def last_turns(m, x):
    count, states = int((x[:, 0] > 0).sum()), [x]
    for _ in range(count):
        states.append(m.layers[0](states[-1]))
    for _, rate in zip(range(count), [1, 1, 1, 2, 3, 4], strict=False):
        x = x * rate
    return torch.stack(states[-3:]).sum(0), x


@model
def places_in_no_columns(m, x):
    return (x[:, x[0] > 0] > 0).nonzero()


@model
def cast_to_zero(m, x):
    return x if int((x[0, 0].sigmoid() * 3 + 0.5).long() * 2) == 0 else -x


@model
def counted(m, x):
    used = 0
    for layer in m.layers[:3]:
        if layer(x)[0, 0] > 0:
            x, used = layer(x), used + 1
    return x / max(used, 1)


@model
def written_in_place(m, x):
    y = x.clone()
    row = y[1]
    if x.sum() > 0:
        y[:, 0] += 1
        row.mul_(2)
    if x[0, 1] > 0:
        y.t()[2] = 5
    return y + row


@model
def arithmetic(m, x):
    peak, low = float(x.abs().max()), x.min().item()
    scale = 1 / math.sqrt(peak + 1) + max(low, -1.0) * math.exp(-peak)
    return (x * scale).clamp(max=peak / 2) + round(peak) - int(low) + 2**low


@model
def picked_layer(m, x):
    return m.layers[x[0].argmax().item()](x) + m.layers[int(x[1].argmin())].bias


@model
def written_until_stop(m, x):
    state, written = x[:1], []
    for _ in range(5):
        state = m.cell(x[1:2], state) * 2
        written.append(state.argmax(-1))
        if written[-1] == 0:
            break
    return torch.cat(written)


@model
def count_as_size(m, x):
    n = int((x[:, 0] > 0).sum())
    return x[:n], x[-n:].sum(0), torch.arange(n) * 2, torch.zeros(n, 2) + n, x[n // 2]


@model
def share_as_size(m, x):
    n = int((x > -1).sum().item() * 0.35)
    return x.flatten().topk(n).values


@model
def unbounded_size(m, x):
    lengths = (x[:, 0].abs().clamp(max=9).exp() % 4).long() * (x[:, 1] > 0)
    frames = x.repeat_interleave(lengths, 0)
    return m.conv(F.pad(frames.t(), (0, 1))[None])


@model
def turns_from_the_data(m, x):
    for _ in range(int((x[:, 0] > 0).sum())):
        x = m.layers[0](x).tanh()
    return x


@model
def selection(m, x):
    rows = x[x[:, 0] > 0]
    if len(rows) == 0:
        return x.new_zeros(4), x.new_zeros(0, 4)
    scores = m.layers[0](rows).softmax(0)
    spread = (scores * rows).sum(0) + rows.mean(0) + rows.amax(0) + rows.var(0, unbiased=False)
    return spread + rows[-1] + rows.median(), rows.flip(0)[1::2]


@model
def two_selections(m, x):
    a, b = x[x[:, 0] > 0], x[x[:, 1] > 0]
    pairs = a @ b.t()
    both = torch.cat([a, x[:1], b])
    attended = F.scaled_dot_product_attention(a[None], both[None], both[None])
    return pairs.flatten(), both.cumsum(0), attended, pairs.t().reshape(-1)[:3]


@model
def best_of_selection(m, x):
    places = torch.nonzero(x > 0.3)
    values = x[places[:, 0], places[:, 1]]
    best, order = values.topk(min(5, values.shape[0]))
    return best, places[order], torch.masked_select(x, x < 0).sort().values


@model
def written_back(m, x):
    out, chosen = torch.zeros_like(x), x[:, 0] > 0
    out[chosen] = m.layers[0](x[chosen]) - x[chosen].mean(0)
    (rows,) = torch.where(~chosen)
    out.index_add_(0, rows, x[rows] * 2)
    out[rows, 1] = 7
    return out.masked_scatter(x > 1, x[x > 1].flip(0))


@model
def distinct(m, x):
    ids = (x.clamp(-2, 2) + 2).long().flatten()
    return (*ids.unique(return_inverse=True, return_counts=True), ids.bincount())


@model
def suppression(m, x):
    boxes, scores = torch.cat([x[:, :2] / 4, x[:, :2] / 4 + 1], 1), x[:, 2]
    kept = scores > -1
    by_class = batched_nms(boxes[kept], scores[kept], (x[kept, 3] > 0).long(), 0.4)
    return nms(boxes, scores, 0.5), boxes[kept][by_class[:3]]


@model
def selection_after_branches(m, x):
    for layer in m.layers[:3]:
        if x.mean() > 0:
            x = layer(x)
    count = (x[:, 0] > 0).sum()
    return x[x[:, 1] > 0], x.new_ones(count)


@model
def remembered(m, x):
    if x.sum() > 0:
        m.seen += x[0]
    return x + m.seen


@any_length
def by_length(m, x):
    if x.shape[0] > 7:
        x = m.layers[0](x[:7])
    else:
        x = torch.cat([x, x.new_zeros(7 - x.shape[0], 4)])
    return x.cumsum(0)


@any_length
def in_threes(m, x):
    if len(x) % 3:
        x = F.pad(x, (0, 0, 0, 3 - len(x) % 3))
    return m.layers[0](x.reshape(-1, 3, 4).amax(1)).sum(0)


@any_length
def recurrence(m, x):
    state, states = x.new_zeros(1, 4), []
    for t in range(x.size(0)):
        state = m.cell(x[t][None], state)
        states.append(state)
    return torch.cat(states), state


@any_length
def first_turn_differs(m, x):
    total = None
    for row in x:
        total = row if total is None else m.layers[0](total).tanh() + row
    return total


@any_length
def list_of_turns(m, x):
    sums = [x[: t + 1].sum(0) for t in range(len(x))]
    return torch.stack(sums, 1) / len(sums)


@any_length
def selection_at_any_length(m, x):
    rows = x[x[:, 0] > 0]
    return m.layers[0](rows) if x.mean() > 0 else rows
