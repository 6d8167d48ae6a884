"""Detections are a set: two that score alike may come back in either order."""

from collections.abc import Mapping

import torch

from torch_conformance.contracts.flattening import Path

Outputs = Mapping[Path, torch.Tensor]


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


def _nearest_rows(expected: torch.Tensor, actual: torch.Tensor) -> list[int]:
    """Pair the rows one to one, closest pairs first."""
    count = len(expected)
    partner: dict[int, int] = {}
    taken: set[int] = set()
    for pair in torch.cdist(expected, actual, p=1).flatten().argsort(stable=True).tolist():
        row, candidate = divmod(pair, count)
        if row not in partner and candidate not in taken:
            partner[row] = candidate
            taken.add(candidate)
            if len(partner) == count:
                break
    return [partner[row] for row in range(count)]
