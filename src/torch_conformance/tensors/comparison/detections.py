"""Detections are a set: two that score alike may come back in either order."""

from collections.abc import Mapping

import torch

from torch_conformance.contracts.flattening import Path

Outputs = Mapping[Path, torch.Tensor]
#: How many neighbours on each side a row is compared with, and how often those left over are.
WINDOW = 64
ROUNDS = 16
CHUNK = 2048


def in_order_of(expected: Outputs, actual: Outputs) -> dict[Path, torch.Tensor]:
    """`actual`, with the rows of each group that has `boxes` and `scores` in eager's order."""
    ordered = dict(actual)
    for path, boxes in expected.items():
        group = path[:-1]
        if path[-1:] != ("boxes",) or (*group, "scores") not in expected or boxes.ndim != 2:
            continue
        fields = [p for p in expected if p[:-1] == group and expected[p].shape[:1] == (len(boxes),)]
        if len(boxes) < 2 or any(actual[p].shape != expected[p].shape for p in fields):
            continue
        keys = [p for p in fields if p[-1] in ("boxes", "scores", "labels")]
        order = _nearest_rows(_rows(expected, keys), _rows(actual, keys))
        ordered |= {field: actual[field][order] for field in fields}
    return ordered


def _rows(outputs: Outputs, keys: list[Path]) -> torch.Tensor:
    columns = [outputs[key].reshape(len(outputs[key]), -1).double() for key in keys]
    return torch.cat(columns, dim=1).nan_to_num(0.0, 1e30, -1e30)


def _nearest_rows(expected: torch.Tensor, actual: torch.Tensor) -> torch.Tensor:
    """For each row of `expected`, a row of `actual` of its own: the nearest that is still free."""
    # Rows that match are neighbours when sorted along any direction, so each looks at few others.
    direction = torch.rand(expected.shape[1], generator=torch.Generator().manual_seed(0)).double()
    partners = torch.empty(len(expected), dtype=torch.long)
    rows, free = ((side @ direction).argsort(stable=True) for side in (expected, actual))
    for _ in range(ROUNDS):
        ranks = torch.arange(len(rows))
        # The row of the same rank comes first, so that equal rows do not all choose one partner.
        offsets = torch.arange(-WINDOW, WINDOW + 1)
        near = (ranks[:, None] + offsets[offsets.abs().argsort()]).clamp(0, len(rows) - 1)
        parts = zip(expected[rows].split(CHUNK), free[near].split(CHUNK), strict=True)
        distances = torch.cat([(one[:, None] - actual[at]).abs().sum(2) for one, at in parts])
        distance, choice = distances.min(1)
        chosen = near[ranks, choice]
        # Of the rows that chose one partner, the closest gets it.
        closeness = distance.argsort(stable=True).argsort()
        best = torch.full_like(ranks, len(rows)).scatter_reduce(0, chosen, closeness, "amin")
        paired = best[chosen] == closeness
        partners[rows[paired]] = free[chosen[paired]]
        rows, free = rows[~paired], free[best == len(rows)]
        if not len(rows):
            break
    partners[rows] = free
    return partners
