"""Small models, each with one thing in it that stops an export or that a route loses."""

import torch
from torch import nn
from torch.nn.utils import rnn


class Windowed(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("width", torch.tensor(3))
        self.register_buffer("trained", torch.tensor([1.0, 0.0]))

    def forward(self, x):
        x = x[:, : self.width] + torch.zeros(2, self.width)
        return x * int(self.width + 1) if self.trained.sum() > 0 else x


def constant_read():
    return Windowed().eval(), (torch.randn(2, 5),)


class Mixture(nn.Module):
    def __init__(self, style):
        super().__init__()
        self.router = nn.Linear(4, 5)
        self.experts = nn.ModuleList(nn.Linear(4, 4) for _ in range(5))
        self.style = style

    def forward(self, x):
        weights, picks = self.router(x).softmax(-1).topk(2)
        total = torch.zeros_like(x)
        if self.style == "indices":
            load = nn.functional.one_hot(picks, 5).sum((0, 1))
            for number in load.nonzero():
                token, slot = torch.where(picks == number[0])
                result = self.experts[number](x[token]) * weights[token, slot, None]
                total.index_add_(0, token, result)
            return total
        for number, expert in enumerate(self.experts):
            mine = (picks == number).any(-1)
            if mine.any():
                total[mine] += expert(x[mine])
        return total


def experts_by_index():
    return Mixture("indices").eval(), (torch.randn(3, 4),)


def experts_by_mask():
    return Mixture("masks").eval(), (torch.randn(3, 4),)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(3, 4, bidirectional=True)

    def forward(self, x, lengths):
        steps, last = self.gru(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return rnn.pad_packed_sequence(steps, total_length=4)[0], last


def packed():
    return Packed().eval(), (torch.randn(4, 3, 3), torch.tensor([2, 3, 1]))


class Clipped(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp(-0.5, 0.5)


class UsesFunction(nn.Module):
    clip = Clipped.apply

    def forward(self, x):
        return self.clip(x) * 2


def function():
    return UsesFunction().eval(), (torch.randn(2, 3),)


def weight_norm():
    return nn.Sequential(nn.utils.weight_norm(nn.Conv1d(2, 3, 2))).eval(), (torch.randn(1, 2, 5),)


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.ones(3))
        self.register_buffer("steps", torch.zeros(1))

    def forward(self, x):
        self.mean.lerp_(x, 0.5)
        self.steps = self.steps + 1
        return x - self.mean * self.steps


def buffers():
    return Running().eval(), (torch.randn(3),)


class Caching(nn.Module):
    def forward(self, x, cache, at):
        cache.index_copy_(0, at, x.tanh())
        return cache.sum(0)


def written_input():
    return Caching().eval(), (torch.randn(1, 3), torch.randn(4, 3), torch.tensor([2]))


@torch.library.custom_op("stoppers::gate", mutates_args=())
def gate(x: torch.Tensor) -> torch.Tensor:
    return x * x.sigmoid()


gate.register_fake(torch.empty_like)


class Gated(nn.Module):
    def forward(self, x):
        return gate(x) + 1


def custom_op():
    return Gated().eval(), (torch.randn(2, 3),)


class Prefixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("prefix", torch.rand(1, 3))

    def forward(self, x):
        return torch.cat([self.prefix, x])


def prefixed():
    return Prefixed().eval(), (torch.randn(2, 3),)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)

    def forward(self, x):
        heads = self.project(x).view(2, 3, 2, 4).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return self.project(mixed.transpose(1, 2).contiguous().view(6, 8))


def view_after_attention():
    return Attention().eval(), (torch.randn(2, 3, 8),)


class Casting(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(4, 2)

    def forward(self, x):
        self.router = self.router.to(torch.float32)
        return self.router(x)


def idle_cast():
    return Casting().eval(), (torch.randn(3, 4),)


def masked_encoder():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 1, 8), 1)
    mask = nn.Transformer.generate_square_subsequent_mask(3)
    return encoder.eval(), (torch.randn(3, 2, 4), mask)


def padded_bags():
    return nn.EmbeddingBag(9, 4, padding_idx=3).eval(), (torch.arange(8).view(2, 4),)
