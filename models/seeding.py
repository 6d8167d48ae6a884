"""Weights and inputs for the zoo that need no download and still prove something."""

import torch
from torch import nn
from torch.nn.functional import interpolate

from torch_conformance import Inputs
from torch_conformance.sources import seeding
from torch_conformance.sources.seeding import reseed as reseed
from torch_conformance.sources.synthetic import uniform as uniform


def calibrate(model, batch, centring=0.5):
    return seeding.calibrate(model, Inputs(batch), centring)


def pictures(count, height, width, seed):
    """Patches of colour under a little noise, between 0 and 1."""
    patches = interpolate(uniform((count, 3, 5, 5), 0, 1, seed), (height, width), mode="nearest")
    return 0.8 * patches + uniform(patches.shape, 0, 0.2, seed + 1_000_000)


def normalised_pictures(count, size, seed):
    return 4 * pictures(count, size, size, seed) - 2


def padded_tokens(lengths, width, vocabulary, seed):
    """Rows of token ids, padded with 0 on the right, and their attention mask."""
    mask = (torch.arange(width) < torch.tensor(lengths)[:, None]).long()
    return uniform(mask.shape, 1, vocabulary, seed).long() * mask, mask


def narrow(resnet, width, blocks):
    """Rebuild a torchvision ResNet from its own blocks at a width that it has no argument for."""
    block = type(resnet.layer1[0])
    resnet.inplanes = width
    resnet.conv1 = nn.Conv2d(3, width, kernel_size=7, stride=2, padding=3, bias=False)
    resnet.bn1 = resnet._norm_layer(width)
    for stage in range(4):
        layer = resnet._make_layer(block, width << stage, blocks, stride=2 if stage else 1)
        setattr(resnet, f"layer{stage + 1}", layer)
    resnet.fc = nn.Linear(resnet.inplanes, resnet.fc.out_features)
    return resnet
