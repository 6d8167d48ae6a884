"""One output tensor against eager's."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from torch_conformance.core.vocabulary import Failure

#: At a reduced precision, a backend may lose this many times what eager loses.
LOSS_FACTOR = 3.0


@dataclass(frozen=True)
class Difference:
    #: What is wrong, or None. It starts with the kind of fault, which a manifest can `match`.
    problem: str | None = None
    max_error: float | None = None
    index: str = ""
    relative_l2: float | None = None
    eager_relative_l2: float | None = None
    kind: Failure = Failure.VALUES


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """The values of a sparse or quantized tensor, on which few ops work."""
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def difference(
    name: str,
    actual: torch.Tensor,
    expected: torch.Tensor,
    limits: Mapping[str, float],
    narrows: Mapping[str, str],
    precise: torch.Tensor | None = None,
) -> Difference:
    """`precise` is what eager gives at float32, where `expected` is of a reduced precision."""
    if actual.shape != expected.shape:
        shapes = f"is {list(actual.shape)}, eager gives {list(expected.shape)}"
        return Difference(f"shape differs: {name} {shapes}", kind=Failure.SHAPE)
    wanted, inexact = dtype_name(expected), _is_inexact(expected)
    narrowed = dtype_name(actual) == narrows.get(wanted) and _is_inexact(actual) == inexact
    if dtype_name(actual) != wanted and not narrowed:
        problem = f"dtype differs: {name} is {dtype_name(actual)}, eager gives {wanted}"
        return Difference(problem, kind=Failure.DTYPE)
    if expected.numel() == 0:
        return Difference()

    wide = torch.complex128 if expected.is_complex() else torch.float64
    got, want = actual.to(wide).flatten(), expected.to(wide).flatten()
    finite = want.isfinite()
    special = torch.where(finite, ~got.isfinite(), (got != want) & ~(got.isnan() & want.isnan()))

    def fault(kind: str, position: int) -> str:
        values = actual.flatten()[position].item(), expected.flatten()[position].item()
        shown = [f"{value:.7g}" if inexact else str(value) for value in values]
        return f"{kind}: {name}{_index(position, expected)} is {shown[0]}, eager gives {shown[1]}"

    if special.any():
        return Difference(fault("NaN or infinity differs", int(special.int().argmax())))
    got, want = got.where(finite, 0), want.where(finite, 0)
    error = (got - want).abs()
    relative_l2 = _relative_l2(error, want)
    eager_relative_l2 = None
    if not inexact:
        # Compared as integers: float64 cannot tell large ones apart.
        excess = (actual.long() != expected.long()).flatten().double()
        within = not excess.any()
    else:
        # Masked values are judged each by itself, and the others as if those were not there.
        plain = ~_masked(want)
        relative_l2 = _relative_l2(error[plain], want[plain])
        size = _typical_size(want[plain])
        excess = error - (limits["rtol"] * want.abs() + limits["atol"] * size)
        within = bool(excess.max() <= 0) and relative_l2 <= limits["relative_l2"]
        if precise is not None:
            exact = precise.to(wide).flatten().where(finite, 0)
            exact = exact.where(exact.isfinite() & plain, want)
            eager_relative_l2 = _relative_l2((want - exact).abs()[plain], exact[plain])
            epsilon = torch.finfo(expected.dtype).eps
            within = within or (
                _loses_like_eager(got[plain], want[plain], exact[plain], epsilon)
                and bool((error <= epsilon * want.abs())[~plain].all())
            )
    worst = int(error.argmax())
    return Difference(
        None
        if within
        else fault("values differ", int(excess.argmax()) if excess.max() > 0 else worst),
        float(error[worst]),
        _index(worst, expected),
        relative_l2,
        eager_relative_l2,
    )


def _is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _masked(values: torch.Tensor) -> torch.Tensor:
    """Huge values that stand far apart from all the rest, as masked logits do."""
    sizes = values.abs()
    masked = torch.zeros_like(sizes, dtype=torch.bool)
    while (peak := sizes[~masked].max()) >= 1e3:
        wider = sizes > peak / 3
        if wider.all() or sizes[~wider].max() > peak / 30:
            break
        masked = wider
    return masked


def _typical_size(values: torch.Tensor) -> float:
    """What `atol` is a share of.

    Small outputs get a tolerance as small as they are. Above 1, only a size that most elements
    reach counts, so that a few large ones hide no error in the rest.
    """
    sizes = values.abs()
    root_mean_square = float(sizes.square().mean().sqrt())
    lower_quartile = float(sizes.kthvalue((len(sizes) + 3) // 4).values)
    return max(min(root_mean_square, 1.0), lower_quartile)


def _relative_l2(error: torch.Tensor, values: torch.Tensor) -> float:
    """Against all zeros there is nothing to divide by, and any error counts as total."""
    norm = float(torch.linalg.vector_norm(values))
    return float(torch.linalg.vector_norm(error)) / norm if norm else float(error.any())


def _loses_like_eager(
    got: torch.Tensor, eager: torch.Tensor, exact: torch.Tensor, epsilon: float
) -> bool:
    error, eager_error = (got - exact).abs(), (eager - exact).abs()
    # One rounding step is always allowed: eager may happen to be exact.
    step = epsilon * exact.abs()
    each = error <= LOSS_FACTOR * eager_error.max() + step
    overall = error.norm() <= LOSS_FACTOR * eager_error.norm() + step.norm()
    return bool(each.all() and overall)


def _index(position: int, tensor: torch.Tensor) -> str:
    index = []
    for size in reversed(tensor.shape):
        position, coordinate = divmod(position, size)
        index.append(coordinate)
    return str(index[::-1]) if index else ""
