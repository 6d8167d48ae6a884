"""What the survey's models share: seeded weights, and two sets of inputs each."""

import zlib

import torch
from torch import nn

from torch_conformance import Case, Inputs
from torch_conformance.sources.synthetic import pictures, uniform

#: The size of every transformer here, under the names that most configurations use.
SIZE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZE |= {"intermediate_size": 32}
WORDS = 50


class Tensors(nn.Module):
    """Returns a model's tensors, and leaves out objects such as a cache."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *args, **kwargs):
        outputs = self.model(*args, **kwargs)
        if isinstance(outputs, dict):
            return {key: one for key, one in outputs.items() if isinstance(one, torch.Tensor)}
        return outputs


@torch.no_grad()
def case(model, inputs):
    """`inputs(seed)` makes one call's arguments. Weights that start at zero would prove nothing."""
    for name, weight in model.named_parameters():
        seed = zlib.crc32(name.encode())
        if weight.squeeze().ndim > 1:
            bound = (3 / weight.squeeze()[0].numel()) ** 0.5
            weight.copy_(uniform(weight.shape, -bound, bound, seed))
        else:
            weight.add_(uniform(weight.shape, -0.2, 0.2, seed))
    return Case(Tensors(model).eval(), [inputs(1), inputs(2)])


def tokens(seed, length=8):
    return uniform((2, length), 3, WORDS, seed).long()


def text(seed, length=8):
    mask = torch.arange(length) < torch.tensor([[length], [length - seed - 1]])
    return Inputs(input_ids=tokens(seed, length), attention_mask=mask.long())


def text_pair(seed):
    return Inputs(**text(seed).kwargs, decoder_input_ids=tokens(seed + 10, 4))


def images(*shape):
    return lambda seed: Inputs(pictures(shape, seed))


def signals(*shape):
    return lambda seed: Inputs(uniform(shape, -1, 1, seed))
