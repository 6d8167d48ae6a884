"""Kernels for activations and normalizations."""

import numpy as np
import torch
from scipy import special

from torch_conformance.backends.coreml.emulator.kernels import Array, kernel


@kernel
def erf(x: Array) -> Array:
    return np.asarray(special.erf(x))


@kernel
def gelu(x: Array, mode: str) -> Array:
    if mode == "SIGMOID_APPROXIMATION":
        return np.asarray(x * special.expit(1.702 * x))
    approximate = {"EXACT": "none", "TANH_APPROXIMATION": "tanh"}[mode]
    return torch.nn.functional.gelu(torch.tensor(x), approximate=approximate).numpy()


@kernel
def silu(x: Array) -> Array:
    return np.asarray(x * special.expit(x))


@kernel
def softplus_parametric(x: Array, alpha: Array, beta: Array) -> Array:
    return np.asarray(_per_channel(alpha, x) * np.logaddexp(0, _per_channel(beta, x) * x))


@kernel
def thresholded_relu(x: Array, alpha: Array) -> Array:
    return np.where(x >= alpha, x, 0)


def _normalized(
    x: Array, mean: Array, variance: Array, epsilon: Array, gamma: Array | None, beta: Array | None
) -> Array:
    y: Array = (x - mean) / np.sqrt(variance + epsilon)
    y = y if gamma is None else y * _per_channel(gamma, x)
    return y if beta is None else y + _per_channel(beta, x)


def _per_channel(values: Array, x: Array) -> Array:
    return values.reshape(-1, *[1] * (x.ndim - 2))


@kernel
def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    epsilon: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
) -> Array:
    return _normalized(x, _per_channel(mean, x), _per_channel(variance, x), epsilon, gamma, beta)


@kernel
def instance_norm(
    x: Array, epsilon: Array, gamma: Array | None = None, beta: Array | None = None
) -> Array:
    spatial = tuple(range(2, x.ndim))
    mean, variance = x.mean(spatial, keepdims=True), x.var(spatial, keepdims=True)
    return _normalized(x, mean, variance, epsilon, gamma, beta)
