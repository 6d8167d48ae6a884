"""Top-k and non-maximum suppression without a sort, a scatter or a loop that depends on data."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torch_conformance.recipes.rcnn.constants import constant, for_areas, sizes

#: Ranking compares every pair of values, so longer lists are thinned out first.
_SHORT_LIST = 512
_MOST_CANDIDATES = 4096
SUPPRESSION_ROUNDS = 32


def top_indices(values: Tensor, k: int) -> Tensor:
    """Where the `k` largest of a vector's values are, the largest first."""
    (count,) = sizes(values)
    if count <= max(_SHORT_LIST, 4 * k):
        ranks = _ahead(values[None])[0].float().sum(0)
        places = constant(np.arange(k)[:, None], ranks)
        return (ranks[None] == places).float().argmax(1)
    # Deal the values into groups: the k largest are all in the k groups with the largest maxima.
    depth = max(2, min(math.isqrt(count // k), _MOST_CANDIDATES // k))
    groups = -(-count // depth)
    values = pad(values, (0, depth * groups - count), value=torch.finfo(values.dtype).min)
    best_groups = top_indices(values.reshape(depth, groups).amax(0), k)
    layers = constant(groups * np.arange(depth)[:, None], best_groups)
    candidates = (layers + best_groups[None]).reshape(-1)
    return candidates.index_select(0, top_indices(values.index_select(0, candidates), k))


def suppress(
    boxes: Tensor, scores: Tensor, eligible: Tensor, threshold: float, rounds: int
) -> tuple[Tensor, Tensor]:
    """Greedy suppression within each group, for boxes `[groups, n, 4]` and the rest `[groups, n]`.

    Returns 1 for each box that stays and 0 for the others, and a one-element tensor that is 0 if
    `rounds` were enough. A box stays if no better box that stays overlaps it. Applying that rule
    to all boxes at once settles one more link of every chain of overlaps each round, and its only
    fixed point is the greedy result.
    """
    beats = (_ahead(scores) & _overlapping(for_areas(boxes), threshold)).to(scores.dtype)
    kept = previous = allowed = eligible.to(scores.dtype)[:, None]
    for _ in range(min(rounds, sizes(scores)[1])):
        previous, kept = kept, torch.relu(allowed - torch.bmm(kept, beats))
    return kept[:, 0], (kept - previous).abs().reshape(-1).amax(0, keepdim=True)


def _ahead(values: Tensor) -> Tensor:
    """At `[group, i, j]`, whether value i comes before value j in a stable descending sort."""
    order = constant(np.arange(sizes(values)[1])[None], values, torch.float32)
    earlier = order[:, :, None] < order[:, None]
    first, second = values[:, :, None], values[:, None]
    return (first > second) | ((first == second) & earlier)


def _overlapping(boxes: Tensor, threshold: float) -> Tensor:
    """At `[group, i, j]`, whether the intersection over union of boxes i and j is too high."""

    def shared(low: Tensor, high: Tensor) -> Tensor:
        end = torch.minimum(high[:, :, None], high[:, None])
        return torch.relu(end - torch.maximum(low[:, :, None], low[:, None]))

    left, top, right, bottom = (boxes[:, :, side] for side in range(4))
    area = (right - left) * (bottom - top)
    intersection = shared(left, right) * shared(top, bottom)
    # An inverted box has a negative area, and overlaps nothing.
    return intersection > threshold * torch.relu(area[:, :, None] + area[:, None] - intersection)
