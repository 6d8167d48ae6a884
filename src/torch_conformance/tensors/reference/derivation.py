"""Making a second input set out of the only one that a model gives."""

from collections.abc import Callable, Iterator, Sequence

import torch

Change = Callable[[torch.Tensor, torch.Generator], torch.Tensor]


def candidates(tensors: Sequence[torch.Tensor]) -> Iterator[list[torch.Tensor]]:
    """Other input sets, boldest first. Later ones serve models that reject or ignore those."""
    plans: list[tuple[Change, Change]] = [
        (_other_side, _shuffled),
        (_stretched, _shuffled),
        (_shuffled_rows, _nudged),
        (_stretched, _unchanged),
        (_redrawn, _unchanged),
        (_unchanged, _nudged),
    ]
    for change_floats, change_integers in plans:
        generator = torch.Generator().manual_seed(1)
        changed = []
        for tensor in tensors:
            if tensor.layout != torch.strided or tensor.is_quantized or not tensor.numel():
                changed.append(tensor)
                continue
            change = change_floats if _is_continuous(tensor) else change_integers
            changed.append(change(tensor.cpu(), generator).to(tensor.device, tensor.dtype))
        yield changed


def _is_continuous(tensor: torch.Tensor) -> bool:
    """Floats, but for a mask written in them: zeros beside ones, or beside minus infinity."""
    if not tensor.is_floating_point():
        return tensor.is_complex()
    is_mask = ((tensor == 0) | (tensor == 1) | (tensor < -1e3)).all()
    return not (is_mask and len(tensor.unique()) > 1)


def _moved(tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Take `values`, but keep infinities, and a column of whole numbers that holds indices."""
    keep = ~tensor.isfinite()
    if tensor.ndim == 2 and not tensor.is_complex():
        whole_columns = (tensor == tensor.round()).all(dim=0)
        keep = keep | (whole_columns & (whole_columns.sum() == 1) & (tensor.shape[1] > 1))
    return torch.where(keep, tensor, values)


def _scaled(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    noise = torch.rand(tensor.shape, generator=generator)
    # The noise is slight, so that values that were in order, such as a box's corners, stay so.
    return tensor * (2.5 + 0.1 * noise) if tensor.any() else 0.5 + noise


def _stretched(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return _moved(tensor, _scaled(tensor, generator))


def _other_side(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """A wider range whose mean has the other sign, to take the other arm of a branch."""
    values = _scaled(tensor, generator)
    if tensor.is_complex() or ((tensor > 0).any() and (tensor < 0).any()) or not tensor.any():
        return _moved(tensor, -values if tensor.any() else values)
    return _moved(tensor, values - 2 * values[values.isfinite()].mean())


def _redrawn(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """New values between zero and the old ones, for a model that checks its input's range."""
    return _moved(tensor, tensor * torch.rand(tensor.shape, generator=generator))


def _shuffled_rows(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    rolled = tensor.roll(1, 0) if tensor.ndim == 2 and len(tensor) > 1 else tensor.roll(1)
    return _stretched(rolled, generator)


def _shuffled(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """The same values, so that ids and indices stay in range."""
    order = torch.randperm(tensor.numel(), generator=generator)
    shuffled = tensor.flatten()[order].reshape(tensor.shape)
    return _nudged(tensor, generator) if torch.equal(shuffled, tensor) else shuffled


def _nudged(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    values = tensor.flatten().clone()
    if len(values.unique()) > 1:
        values[-1] = values.min() if values[-1] != values.min() else values.max()
    elif tensor.dtype == torch.bool:
        values[-1] = ~values[-1]
    else:
        values[-1] += -1 if values[-1] > 0 else 1
    return values.reshape(tensor.shape)


def _unchanged(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return tensor
