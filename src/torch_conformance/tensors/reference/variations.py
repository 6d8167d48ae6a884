"""Other values for one input tensor."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import torch

from torch_conformance.tensors.comparison.tensors import is_inexact, peak

Change: TypeAlias = Callable[[torch.Tensor, torch.Generator], torch.Tensor]
Span: TypeAlias = tuple[float, float]
#: Every input varies in the first three directions, of which the last is extreme. Floats go on
#: to far larger values of each sign, and to values near zero.
FIRST_EXTREME, ORDINARY, DIRECTIONS = 2, 3, 6
#: Two further directions, for a model in which an exact zero is a case of its own.
FLAT = (6, 7)
#: A far value is this many times the example's, and no less than is needed to overflow `exp`.
FAR, FAR_PEAK = 100.0, 300.0


def variations(
    tensor: torch.Tensor, direction: int, seed: int, span: Span | None, *, cautious: bool
) -> Iterator[torch.Tensor]:
    """Boldest first, and within `span`. The later ones serve a model that rejects those.

    `cautious` leaves alone a column of whole numbers, by which a custom op may index unchecked.
    """
    if (original := _plain(tensor)) is None:
        return
    if is_mask(original):
        changes = _MASKS
    elif is_inexact(original):
        changes = _FLOATS
    else:
        changes, original = _INTEGERS, original.long()
    options = changes[direction] if direction < len(changes) else ()
    is_far = changes is _FLOATS and ORDINARY <= direction < DIRECTIONS
    if is_far and span and math.isfinite(span[1] - span[0]):
        shares = ((0.0, 1.0), (0.0, 0.1), (0.9, 1.0))[direction - ORDINARY]
        options = (partial(_across, span=span, shares=shares), *options)
    for change in options:
        generator = torch.Generator().manual_seed(seed * ORDINARY + direction)
        changed = _within(change(original, generator), span).to(tensor.device, tensor.dtype)
        if (whole := _whole_column(tensor)) is None:
            forms = [changed]
        else:
            forms = [changed.round().where(whole, changed), tensor.where(whole, changed)][cautious:]
        for form in forms:
            if not torch.equal(form, tensor) and _finite_count(form) >= _finite_count(tensor):
                yield form


def scaled(tensor: torch.Tensor, factor: float, span: Span | None) -> torch.Tensor | None:
    """None for an input that holds no measurements, such as ids or a mask."""
    original = _plain(tensor)
    if original is None or not is_inexact(original) or is_mask(original):
        return None
    changed = _within(_moved(original, original * factor), span).to(tensor.device, tensor.dtype)
    changed = changed if (whole := _whole_column(tensor)) is None else tensor.where(whole, changed)
    return changed if _finite_count(changed) >= _finite_count(tensor) else None


def unmasked(tensor: torch.Tensor) -> torch.Tensor:
    """A mask at its full length. Any other input comes back as it is."""
    original = _plain(tensor)
    if original is None or not is_mask(original):
        return tensor
    return _full_length(original, torch.Generator()).to(tensor.device, tensor.dtype)


def _plain(tensor: torch.Tensor) -> torch.Tensor | None:
    if tensor.layout != torch.strided or tensor.is_quantized or not tensor.numel():
        return None
    # Few ops take an 8-bit float.
    return tensor.cpu().float() if is_inexact(tensor) and tensor.itemsize == 1 else tensor.cpu()


def _finite_count(tensor: torch.Tensor) -> int:
    return int((tensor.float() if tensor.itemsize == 1 else tensor).isfinite().sum())


def _within(tensor: torch.Tensor, span: Span | None) -> torch.Tensor:
    if span is None or tensor.is_complex() or tensor.dtype == torch.bool:
        return tensor
    low, high = span
    if not is_inexact(tensor):
        return tensor.clamp(math.ceil(max(low, -(2**62))), math.floor(min(high, 2**62)))
    # Mirrored at the ends and not cut off, which would make many values equal.
    wide = tensor.double()
    if math.isfinite(width := high - low) and width:
        wide = high - ((wide - low) % (2 * width) - width).abs()
    else:
        wide = wide.where(wide >= low, 2 * low - wide).where(wide <= high, 2 * high - wide)
    inside = (tensor >= low) & (tensor <= high)
    return tensor.where(inside, wide.clamp(low, high).to(tensor.dtype))


def is_mask(tensor: torch.Tensor) -> bool:
    """Zeros and ones. In floats, both must occur, or zeros beside minus infinity."""
    if tensor.is_complex():
        return False
    if not tensor.is_floating_point():
        return bool(((tensor == 0) | (tensor == 1)).all())
    return bool(((tensor == 0) | (tensor == 1) | (tensor < -1e3)).all()) and (
        len(tensor.unique()) == 2
    )


def _moved(tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Take `values`, but keep infinities."""
    return torch.where(~tensor.isfinite() | ~values.isfinite(), tensor, values)


def _whole_column(tensor: torch.Tensor) -> torch.Tensor | None:
    """The one column of a table of floats that holds whole numbers: counts, or indices."""
    if tensor.ndim != 2 or not tensor.is_floating_point() or tensor.itemsize == 1:
        return None
    whole = (tensor == tensor.round()).all(dim=0)
    return whole if whole.sum() == 1 and tensor.shape[1] > 1 else None


def _scaled(tensor: torch.Tensor, generator: torch.Generator, factor: float) -> torch.Tensor:
    noise = torch.rand(tensor.shape, generator=generator)
    if (tensor == tensor.flatten()[0]).all():
        return factor * (0.2 + 0.4 * noise) * (tensor if tensor.any() else 1)
    # The noise is slight, so that values that were in order, such as a box's corners, stay so.
    return tensor * factor * (1 + 0.04 * noise)


def _stretched(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _moved(tensor, _scaled(tensor, generator, 2.5))


def _other_side(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """A wider range whose mean has the other sign, to take the other arm of a branch."""
    values = _scaled(tensor, generator, 2.5)
    if tensor.is_complex() or ((tensor > 0).any() and (tensor < 0).any()) or not tensor.any():
        return _moved(tensor, -values if tensor.any() else values)
    return _moved(tensor, values - 2 * values[values.isfinite()].mean())


def _small(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """In another order, and all of one sign: positive, unless all were negative."""
    values = _scaled(_shuffled(tensor, generator), generator, 0.3)
    if not tensor.is_complex() and (tensor > 0).any():
        values = values.abs()
    return _moved(tensor, values if tensor.any() else -values)


def _large_with_zero(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    values = _large(tensor, generator).flatten()
    values[torch.randint(len(values), (), generator=generator)] = 0
    return _moved(tensor, values.reshape(tensor.shape))


def _large(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _moved(tensor, _scaled(_shuffled(tensor, generator), generator, 6.0))


def _far(tensor: torch.Tensor, generator: torch.Generator, share: float) -> torch.Tensor:
    """`share` of the way to the far values, and with the other sign if it is negative."""
    values = _scaled(tensor, generator, 1.0)
    factor = max(FAR, FAR_PEAK / (peak(values) or FAR_PEAK))
    return _moved(tensor, values * math.copysign(factor ** abs(share), share))


def _near_zero(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _moved(tensor, _scaled(tensor, generator, 1 / FAR))


def _with_zero_row(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """As padding is. Its norm is zero, where implementations of one formula part ways."""
    values = _scaled(tensor, generator, 1 / FAR)
    if values.ndim > 1 and values[..., 0].numel() > 1:
        values[(-1,) * (values.ndim - 1)] = 0
    return _moved(tensor, values)


def _blank(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """As silence is, or a black image."""
    return _moved(tensor, torch.zeros_like(tensor))


def _in_blocks(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Flat areas, with steps up and down along each of the last two dimensions."""
    inside = torch.tensor(True)
    for after, size in enumerate(tensor.shape[:-3:-1]):
        middle = (4 * torch.arange(size) // size % 3 != 0) | (size < 4)
        inside = inside & middle.reshape(-1, *[1] * after)
    return _moved(tensor, torch.zeros_like(tensor).masked_fill(inside, peak(tensor) or 1.0))


def _across(
    tensor: torch.Tensor, generator: torch.Generator, span: Span, shares: Span
) -> torch.Tensor:
    """Values from this part of a declared range, with both of its ends."""
    noise = torch.rand(tensor.numel(), generator=generator, dtype=torch.float64)
    noise[0], noise[-1] = 0.0, 1.0
    values = span[0] + (span[1] - span[0]) * (shares[0] + (shares[1] - shares[0]) * noise)
    return _moved(tensor, values.reshape(tensor.shape).to(tensor.dtype))


def _shrunk(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _moved(tensor, _scaled(tensor, generator, 0.6))


def _shuffled(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    order = torch.randperm(tensor.numel(), generator=generator)
    return tensor.flatten()[order].reshape(tensor.shape)


def _between(tensor: torch.Tensor, generator: torch.Generator, low: int, high: int) -> torch.Tensor:
    """The first value is `high`, where there is room for any."""
    if low > high:
        return tensor
    shares = torch.rand(tensor.numel(), generator=generator, dtype=torch.float64)
    values = (low + shares * (high - low + 1)).floor().long().clamp(low, high)
    values[0] = high
    return values.reshape(tensor.shape)


def _lower(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """A smaller maximum, and a zero unless there was one."""
    low, high = int(tensor.min()), int(tensor.max()) - 1
    values = _between(tensor, generator, min(low, 1) if low else 1, high).flatten().clone()
    if tensor.all() and len(values) > 1:
        values[-1] = 0
    return values.reshape(tensor.shape)


def _lower_without_zero(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _between(tensor, generator, 1, int(tensor.max()) - 1)


def _higher(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    high = min(int(tensor.max()) + 1, torch.iinfo(torch.int64).max)
    return _between(tensor, generator, max(int(tensor.min()), high // 2), high)


def _upper_half(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    low, high = int(tensor.min()), int(tensor.max())
    return _between(tensor, generator, (low + high + 1) // 2, high)


def _resampled(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Only values that occur, for ids whose range has gaps."""
    return tensor.take(torch.randint(tensor.numel(), tensor.shape, generator=generator))


def _in_order(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Ascending between the same ends, as offsets must be."""
    values = _between(tensor, generator, int(tensor.min()), int(tensor.max())).flatten()
    values[-1] = tensor.min()
    return values.sort().values.reshape(tensor.shape)


def _shifted(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Distinct values stay distinct."""
    return tensor - 1 if tensor.min() > 0 else tensor + 1


def _least(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return torch.full_like(tensor, min(int(tensor.min()), 0))


def _flipped(mask: torch.Tensor, where: torch.Tensor) -> torch.Tensor:
    """Each row's first value throughout, but the other one `where`.

    A row that keeps its first value is not wholly masked, whichever value means masked.
    """
    rows = torch.atleast_1d(mask)
    low, high = (rows.min(), rows.max()) if rows.is_floating_point() else (0, 1)
    return torch.where((rows[..., :1] == high) != where, high, low).reshape(mask.shape)


def _other_lengths(mask: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    rows = torch.atleast_1d(mask)
    width = rows.shape[-1]
    if width == 1:
        return _flipped(mask, torch.arange(rows.numel()).reshape(rows.shape) % 2 == 0)
    had = (rows == rows[..., :1]).sum(-1, keepdim=True)
    lengths = 1 + (torch.rand(had.shape, generator=generator) * (had - 1)).long()
    return _flipped(mask, torch.arange(width) >= lengths.where(had > 1, width))


def _padded_on_the_left(mask: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _other_lengths(mask, generator).reshape(1, *mask.shape).flip(-1)[0]


def _full_length(mask: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _flipped(mask, torch.tensor(False).expand(torch.atleast_1d(mask).shape))


def _with_holes(mask: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    holes = torch.rand(torch.atleast_1d(mask).shape, generator=generator) < 0.4
    holes[..., 0] = False
    return _flipped(mask, holes)


def _opposite(mask: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Throughout, the value that the first element does not have."""
    rows = torch.atleast_1d(mask)
    return _flipped(mask, (rows[..., :1] == rows.flatten()[0]).expand(rows.shape))


_FLOATS: tuple[tuple[Change, ...], ...] = (
    (_other_side, _stretched, _shrunk),
    (_small, _shrunk, _shuffled),
    (_large_with_zero, _large, _shuffled),
    tuple(partial(_far, share=share) for share in (1, 0.75, 0.55)),
    tuple(partial(_far, share=share) for share in (-1, -0.75, -0.55)),
    (_with_zero_row, _near_zero),
    (_blank,),
    (_in_blocks,),
)
_INTEGERS: tuple[tuple[Change, ...], ...] = (
    (_lower, _lower_without_zero, _resampled, _in_order, _shifted, _shuffled),
    (_higher, _upper_half, _in_order, _shuffled),
    (_least, _resampled, _shuffled),
)
_MASKS: tuple[tuple[Change, ...], ...] = (
    (_other_lengths, _with_holes, _shuffled),
    (_full_length, _with_holes),
    (_opposite, _with_holes),
    (_padded_on_the_left,),
)
