"""Complex values as pairs of reals, and Fourier transforms as products with a table.

Each form takes its operands apart and puts its result together again. Between two such forms
those steps cancel, so no complex value is left.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import conv1d, conv_transpose1d, pad

from torch_conformance.core.torch_private import OpOverload, pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms.generic import decompose
from torch_conformance.recipes.forms.tools import (
    Op,
    as_rows,
    as_tensor,
    aten,
    call,
    filled,
    from_rows,
    is_dynamic,
    name_of,
    named,
    positions,
    scale_of,
)
from torch_conformance.recipes.internals import ahead_of_time

#: They act on the real and the imaginary part apart.
_LINEAR = {
    *("reshape", "view", "permute", "transpose", "t", "unsqueeze", "squeeze", "expand", "flatten"),
    *("slice", "select", "narrow", "cat", "stack", "split", "split_with_sizes", "unbind", "repeat"),
    *("index", "index_select", "gather", "index_put", "slice_scatter", "select_scatter", "copy"),
    *("roll", "flip", "constant_pad_nd", "sum", "mean", "cumsum", "neg", "add", "sub", "where"),
    *("clone", "alias", "detach", "contiguous", "resolve_conj", "lift_fresh_copy", "unfold"),
}
_PRODUCTS = {"mul", "mm", "bmm", "matmul"}


class Pair(NamedTuple):
    real: Any
    imag: Any


def involves_complex(tensors: Sequence[Tensor]) -> bool:
    return any(tensor.is_complex() for tensor in tensors)


def _apart(x: Any) -> Pair:
    if isinstance(x, Tensor) and x.is_complex():
        pairs = torch.view_as_real(x)
        return Pair(pairs.select(-1, 0), pairs.select(-1, 1))
    return Pair(x, torch.zeros_like(x)) if isinstance(x, Tensor) else Pair(x.real, x.imag)


def _together(real: Tensor, imag: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imag), -1))


def _is_complex(x: Any) -> bool:
    return x.is_complex() if isinstance(x, Tensor) else isinstance(x, complex)


def _product(times: Any, x: Any, y: Any) -> Tensor:
    a, b = _apart(x), _apart(y)
    if not _is_complex(x):
        return _together(times(x, b.real), times(x, b.imag))
    if not _is_complex(y):
        return _together(times(a.real, y), times(a.imag, y))
    real = times(a.real, b.real) - times(a.imag, b.imag)
    return _together(real, times(a.real, b.imag) + times(a.imag, b.real))


def _scaled(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Parts whose squares stay in range, and what they were divided by."""
    real, imag = _apart(x)
    scale = scale_of(torch.maximum(real.abs(), imag.abs()))
    return real / scale, imag / scale, scale


def _reciprocal(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return 1 / x
    real, imag, scale = _scaled(x)
    size = real * real + imag * imag
    # One over infinity is zero, where the parts give infinity over infinity.
    infinite, zero = size > as_tensor(4, size), as_tensor(0, size)
    return _together(*(torch.where(infinite, zero, part / size / scale) for part in (real, -imag)))


def _linear(op: Op, args: Sequence[Any]) -> Any:
    values = named(op, args)
    if _is_complex(values.get("alpha")) or values.get("dtype") is not None:
        return NotImplemented
    data = {
        name: x
        for name, x in values.items()
        if name in ("self", "tensors", "other", "src", "values", "value")
    }
    parts = [
        call(op, args, **pytree.tree_map(lambda x, at=at: _apart(x)[at], data)) for at in (0, 1)
    ]
    return pytree.tree_map(_together, *parts)


def _elementwise(name: str, x: Any, y: Any = None, *rest: Any) -> Any:
    if name in ("complex", "polar"):
        return _together(x, y) if name == "complex" else _together(x * y.cos(), x * y.sin())
    if name == "div":
        if _is_complex(y):
            return _product(torch.mul, x, _reciprocal(y))
        return _together(*(part / y for part in _apart(x)))
    if name == "reciprocal":
        return _reciprocal(x)
    if name == "pow" and isinstance(y, int | float) and y == 2:
        return _product(torch.mul, x, x)
    real, imag = _apart(x)
    if name in ("abs", "angle", "log"):
        across, up, scale = _scaled(x)
        size, angle = (across * across + up * up).sqrt() * scale, torch.atan2(imag, real)
        return {"abs": size, "angle": angle}.get(name, _together(size.log(), angle))
    if name == "exp":
        # A real number stays real where its exponential overflows.
        up = torch.where(imag == as_tensor(0, imag), imag, real.exp() * imag.sin())
        return _together(real.exp() * imag.cos(), up)
    if name in ("conj", "_conj", "conj_physical", "_conj_physical"):
        return _together(real, -imag)
    return NotImplemented


def as_pairs(op: Op, *args: Any) -> Any:
    if not isinstance(op, OpOverload) or name_of(op).startswith("view_as_"):
        return NotImplemented
    name = name_of(op)
    if not tensors_of(args):
        # It makes a constant, which is folded.
        return call(op, args)
    if name in _LINEAR and op is not aten.view.dtype:
        return _linear(op, args)
    if name in _PRODUCTS:
        return _product(getattr(torch, name), *args)
    if name in ("_to_copy", "to", "type_as"):
        dtype, (real, imag) = call(op, args).dtype, _apart(args[0])
        if dtype == torch.bool:
            return torch.logical_or(real != 0, imag != 0)
        wanted = dtype.to_real()
        return _together(real.to(wanted), imag.to(wanted)) if dtype.is_complex else real.to(dtype)
    if name.startswith("_fft_"):
        return _fourier(name, *args)
    if name in ("stft", "istft"):
        return (_stft if name == "stft" else _inverse_stft)(named(op, args))
    found = _elementwise(name, *args)
    return decompose(op, *args) if found is NotImplemented else found


def _waves(size: Any, bins: Any, scale: Any, like: Tensor) -> Pair:
    """`[size, bins]` tables of cosines and sines, times `scale`."""
    varies = is_dynamic(size) or is_dynamic(bins)
    with contextlib.nullcontext() if varies else ahead_of_time():
        size, bins = (size, bins) if varies else (int(size), int(bins))
        whole = as_tensor(size, like, torch.int64)
        # Whole turns are taken off exactly, and an angle near zero is rounded least.
        steps = (positions(size, like).unsqueeze(1) * positions(bins, like)) % whole
        steps = torch.where(2 * steps > whole, steps - whole, steps)
        dtype = like.dtype if varies else torch.float64
        angles = steps.to(dtype) / whole.to(dtype) * (2 * math.pi)
        # At half a turn the sine is zero exactly, as the transform of a real signal needs.
        sines = torch.where(2 * steps == whole, as_tensor(0, angles), angles.sin())
        waves = [x.to(like.dtype) for x in (angles.cos(), sines)]
    return Pair(*(x * scale for x in waves))


def _transform(x: Tensor, dim: int, bins: Any, scale: Any, *, forward: bool) -> Tensor:
    real, imag = _apart(x)
    cos, sin = _waves(x.shape[dim], bins, scale, real)
    table = _together(cos, -sin if forward else sin)
    rows = _together(as_rows(real, dim), as_rows(imag, dim)) if x.is_complex() else as_rows(x, dim)
    return _together(
        *(from_rows(part, real, dim) for part in _apart(_product(torch.mm, rows, table)))
    )


def _to_real(x: Tensor, dim: int, size: Any, scale: Any) -> Tensor:
    """The bins that a one-sided spectrum leaves out mirror those that it has."""
    bins = size // 2 + 1
    real, imag = (part.narrow(dim, 0, bins) for part in _apart(x))
    twice = 2 * positions(bins, real)
    is_mirrored = torch.logical_and(twice > 0, twice < as_tensor(size, twice))
    cos, sin = _waves(size, bins, (is_mirrored.to(real.dtype) + 1) * scale, real)
    return from_rows(as_rows(real, dim) @ cos.T - as_rows(imag, dim) @ sin.T, real, dim)


def _fourier(name: str, x: Tensor, dims: Sequence[int], normalization: int, setting: Any) -> Tensor:
    sizes = [x.shape[dim] for dim in dims]
    if name == "_fft_c2r":
        sizes[-1] = setting
    scales = [as_tensor(size, x, x.dtype.to_real()) ** (-normalization / 2) for size in sizes]
    if name == "_fft_r2c":
        bins = sizes[-1] // 2 + 1 if setting else sizes[-1]
        x = _transform(x, dims[-1], bins, scales[-1], forward=True)
    forward = name == "_fft_r2c" or (name == "_fft_c2c" and setting)
    for at in range(len(dims) - (name != "_fft_c2c")):
        x = _transform(x, dims[at], sizes[at], scales[at], forward=forward)
    return _to_real(x, dims[-1], sizes[-1], scales[-1]) if name == "_fft_c2r" else x


def _window(values: dict[str, Any], like: Tensor) -> Tensor:
    size, window = values["n_fft"], values["window"]
    window = like.new_ones(values["win_length"] or size) if window is None else window
    spare = size - window.shape[0]
    return filled(window, 0, spare // 2, spare - spare // 2)


def _stft(values: dict[str, Any]) -> Any:
    x, size = values["self"], values["n_fft"]
    if involves_complex(tensors_of(values)) or values.get("align_to_window"):
        return NotImplemented
    signal = x.reshape(-1, 1, x.shape[-1])
    if values.get("center"):
        signal = pad(signal, (size // 2, size // 2), values["pad_mode"])
    bins = size if values["onesided"] is False else size // 2 + 1
    cos, sin = _waves(size, bins, size**-0.5 if values["normalized"] else 1.0, x)
    kernels = (torch.cat([cos, -sin], 1).T * _window(values, x)).unsqueeze(1)
    frames = conv1d(signal, kernels, stride=values["hop_length"] or size // 4)
    spectrum = _together(*frames.reshape(*x.shape[:-1], 2 * bins, -1).chunk(2, -2))
    return spectrum if values["return_complex"] else torch.view_as_real(spectrum)


def _inverse_stft(values: dict[str, Any]) -> Any:
    x, size = values["self"], values["n_fft"]
    if values["return_complex"] or values["onesided"] is False or x.shape[-2] != size // 2 + 1:
        return NotImplemented
    frames = _to_real(x, -2, size, size ** (-0.5 if values["normalized"] else -1.0))
    frames, hop = frames.reshape(-1, size, x.shape[-1]), values["hop_length"] or size // 4
    window = _window(values, frames)
    kernels = (torch.eye(size, dtype=frames.dtype, device=x.device) * window).unsqueeze(1)
    signal = conv_transpose1d(frames, kernels, stride=hop)
    overlap = conv_transpose1d(
        window.reshape(1, -1, 1).expand(1, size, x.shape[-1]), kernels, stride=hop
    )
    start = size // 2 if values["center"] else 0
    length = values["length"] or signal.shape[-1] - 2 * start
    signal = (signal / torch.maximum(overlap, as_tensor(1e-11, overlap)))[
        ..., start : start + length
    ]
    return filled(signal, 2, 0, length - signal.shape[-1]).reshape(*x.shape[:-2], length)
