"""Kernels for the recurrent layers that PyTorch's translate to. GRU becomes a loop."""

import numpy as np
from scipy import special

from torch_conformance.backends.coreml.emulator.kernels import Array, kernel

_ACTIVATIONS = {"sigmoid": special.expit, "tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}


def _steps(x: Array, direction: str) -> range:
    return {"forward": range(len(x)), "reverse": range(len(x))[::-1]}[direction]


@kernel
def rnn(
    x: Array,
    initial_h: Array,
    weight_ih: Array,
    weight_hh: Array,
    direction: str,
    output_sequence: Array,
    activation: str,
    bias: Array | float = 0.0,
) -> tuple[Array, Array]:
    h, sequence = initial_h, np.empty((len(x), *initial_h.shape), x.dtype)
    for step in _steps(x, direction):
        h = _ACTIVATIONS[activation.lower()](x[step] @ weight_ih.T + h @ weight_hh.T + bias)
        sequence[step] = h
    return sequence if output_sequence else h[None], h


@kernel
def lstm(
    x: Array,
    initial_h: Array,
    initial_c: Array,
    direction: str,
    output_sequence: Array,
    recurrent_activation: str,
    cell_activation: str,
    activation: str,
    **weights: Array,
) -> tuple[Array, ...]:
    if unknown := [name for name in weights if not name.startswith(("weight_", "bias"))]:
        raise NotImplementedError(", ".join(unknown))
    gate, candidate, squash = (
        _ACTIVATIONS[name.lower()] for name in (recurrent_activation, cell_activation, activation)
    )

    def sweep(h: Array, c: Array, towards: str, suffix: str = "") -> tuple[Array, ...]:
        driven = x @ weights[f"weight_ih{suffix}"].T + weights.get(f"bias{suffix}", 0)
        sequence = np.empty((len(x), *h.shape), x.dtype)
        for step in _steps(x, towards):
            i, f, o, z = np.split(driven[step] + h @ weights[f"weight_hh{suffix}"].T, 4, axis=1)
            c = gate(f) * c + gate(i) * candidate(z)
            h = sequence[step] = gate(o) * squash(c)
        return sequence if output_sequence else h[None], h, c

    if direction != "bidirectional":
        return sweep(initial_h, initial_c, direction)
    hs, cs = np.split(initial_h, 2, axis=1), np.split(initial_c, 2, axis=1)
    both = zip(sweep(hs[0], cs[0], "forward"), sweep(hs[1], cs[1], "reverse", "_back"), strict=True)
    return tuple(np.concatenate(pair, axis=-1) for pair in both)
