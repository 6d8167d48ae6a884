"""What the survey's models share: seeded weights, and two sets of inputs each."""

import zlib

import torch
from torch.export import Dim

from torch_conformance import Case, Inputs
from torch_conformance.sources.synthetic import pictures, uniform

#: The size of every transformer here, under the names that most configurations use.
SIZE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZE |= {"intermediate_size": 32}
WORDS = 50
#: ExecuTorch plans its memory for the largest sizes, so each dimension has an upper end.
BATCH = Dim("batch", min=1, max=4)
LENGTH, TARGET_LENGTH = Dim("length", min=1, max=32), Dim("target_length", min=1, max=8)
PICTURES = {0: BATCH, 2: Dim("height", min=16, max=64), 3: Dim("width", min=16, max=64)}
TEXT = {key: {0: BATCH, 1: LENGTH} for key in ("input_ids", "attention_mask")}
TARGET = {"decoder_input_ids": {0: BATCH, 1: TARGET_LENGTH}}


@torch.no_grad()
def case(model, inputs, dynamic=None):
    """`inputs(seed)` makes one call's arguments. Weights that start at zero would prove nothing."""
    for name, weight in model.named_parameters():
        seed = zlib.crc32(name.encode())
        if weight.squeeze().ndim > 1:
            bound = (3 / weight.squeeze()[0].numel()) ** 0.5
            weight.copy_(uniform(weight.shape, -bound, bound, seed))
        else:
            weight.add_(uniform(weight.shape, -0.2, 0.2, seed))
    return Case(model.eval(), [inputs(1), inputs(2)], dynamic=dynamic or {})


def tokens(seed, length=8):
    return uniform((2, length), 3, WORDS, seed).long()


def text(seed, length=8):
    mask = torch.arange(length) < torch.tensor([[length], [length - seed - 1]])
    return Inputs(input_ids=tokens(seed, length), attention_mask=mask.long())


def text_pair(seed):
    return Inputs(**text(seed).kwargs, decoder_input_ids=tokens(seed + 10, 4))


def images(*shape):
    return lambda seed: Inputs(pictures(shape, seed))


def pixel_values(*shape):
    return lambda seed: Inputs(pixel_values=pictures(shape, seed))


def signals(*shape):
    return lambda seed: Inputs(uniform(shape, -1, 1, seed))
