"""What a source puts around a model must compute what the model's own library does."""

import torch

from torch_conformance.core.errors import InvalidModel

#: Of the largest value. Both sides are eager PyTorch, and differ only in the order of their sums.
ROUNDING = 1e-3


class NotTheModel(InvalidModel):
    """The module to export is not the model as its library runs it."""


def require_same(ours: torch.Tensor, theirs: torch.Tensor, library: str) -> None:
    ours, theirs = (one if one.is_floating_point() else one.float() for one in (ours, theirs))
    if ours.shape != theirs.shape:
        difference = f"has the shape {list(ours.shape)}, not {list(theirs.shape)}"
    else:
        share = max(ROUNDING, 16 * torch.finfo(theirs.dtype).eps)
        limit = share * float(theirs.nan_to_num(0, 0, 0).abs().max())
        if torch.allclose(ours, theirs, rtol=0, atol=limit, equal_nan=True):
            return
        difference = f"is off by up to {(ours - theirs).abs().max():.3g}"
    raise NotTheModel(
        f"it cannot be exported as its library runs it: compared with {library}, the module that "
        f"would be exported {difference}. Write a function that returns a module of your own"
    )
