"""Each measured model's routes side by side: speed, size and error."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch_conformance.core.record import Measurements
from torch_conformance.reporting.dashboard.grid import Tile
from torch_conformance.reporting.history.index import Night
from torch_conformance.reporting.runs.merge import MergedCell

#: Errors are drawn on a logarithmic scale, from float32's rounding up to the whole output.
_SMALLEST_ERROR = 1e-8


@dataclass(frozen=True)
class MeasuredRoute:
    tile: Tile
    figures: Measurements
    #: Latency, size and error, each from 0 to 1 on the scale of the model's routes.
    bars: tuple[float, float, float]


def routes_by_model(tiles: Iterable[Tile]) -> dict[str, list[MeasuredRoute]]:
    """Fastest first."""
    measured: defaultdict[tuple[str, str], list[tuple[Tile, Measurements]]] = defaultdict(list)
    for tile in tiles:
        if tile.cell.result and (figures := tile.cell.result.measurements):
            measured[tile.cell.key.model, tile.cell.suite].append((tile, figures))
    models: dict[str, list[MeasuredRoute]] = {}
    for (model, suite), own in measured.items():
        models[f"{model} in {suite}" if model in models else model] = _side_by_side(own)
    return models


def trend(cell: MergedCell, nights: Sequence[Night], figure: int) -> list[tuple[float, float]]:
    """The points of one of the three figures over the nights, with x and y from 0 to 1."""
    values = {
        position: value
        for position, night in enumerate(nights)
        if (figures := night.measured.get(cell.suite, {}).get(cell.key.cell))
        if (value := figures[figure]) is not None
    }
    if len(values) < 2:
        return []
    first, top = min(values), max(values.values()) or 1
    return [((at - first) / (max(values) - first), value / top) for at, value in values.items()]


def _side_by_side(routes: list[tuple[Tile, Measurements]]) -> list[MeasuredRoute]:
    routes.sort(key=lambda route: route[1].latency_seconds or math.inf)
    slowest = max(figures.latency_seconds or 0 for _, figures in routes) or 1
    largest = max(figures.artifact_bytes or 0 for _, figures in routes) or 1
    return [
        MeasuredRoute(
            tile,
            figures,
            (
                (figures.latency_seconds or 0) / slowest,
                (figures.artifact_bytes or 0) / largest,
                1
                - math.log(
                    min(max(figures.float32_relative_l2 or 0, _SMALLEST_ERROR), 1), _SMALLEST_ERROR
                ),
            ),
        )
        for tile, figures in routes
    ]
