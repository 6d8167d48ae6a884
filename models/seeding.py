"""Weights and inputs for the zoo that need no download and still prove something.

The libraries' own initialisation does not: it leaves heads at zero, biases at zero and norm layers
as the identity, so a backend could drop any of them and match.
"""

import zlib

import torch
from torch import nn
from torch.nn.functional import interpolate


def uniform(shape, low, high, seed):
    return low + (high - low) * torch.rand(shape, generator=torch.Generator().manual_seed(seed))


@torch.no_grad()
def reseed(model, gain=1.0):
    """Draw each weight from its own name, so that no library's order of drawing matters."""
    for name, tensor in model.state_dict().items():
        seed = zlib.crc32(name.encode())
        if tensor.dim() > 1:
            bound = gain * (3 / tensor[0].numel()) ** 0.5
            tensor.copy_(uniform(tensor.shape, -bound, bound, seed))
        elif name.endswith("weight"):
            tensor.copy_(uniform(tensor.shape, 0.7, 1.3, seed))
        elif name.endswith("bias"):
            tensor.copy_(uniform(tensor.shape, -0.1, 0.1, seed))
    return model.eval()


@torch.no_grad()
def calibrate(model, batch, centring=0.5):
    """Give each batch norm the statistics of `batch`, which keeps activations near unit size.

    Only the share `centring` of the mean is removed: fully centred, a random network amplifies
    rounding errors with every layer.
    """

    def measure(norm, args):
        values = args[0].transpose(0, 1).flatten(1)
        norm.running_mean.copy_(centring * values.mean(1))
        power = (values - norm.running_mean[:, None]).square().mean(1)
        norm.running_var.copy_((power + power.mean()) / 2)

    norms = [layer for layer in model.modules() if hasattr(layer, "running_var")]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    model(batch)
    for hook in hooks:
        hook.remove()
    return model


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
