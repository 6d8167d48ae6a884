"""Each measured model's routes side by side: speed, size and error, now and on earlier nights."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from torch_conformance.core.record import Measurements
from torch_conformance.reporting.dashboard.grid import Tile
from torch_conformance.reporting.history.index import Figures, Night, figures_of
from torch_conformance.reporting.runs.suites import Address

#: Errors are drawn on a logarithmic scale, from float32's rounding up to the whole output.
_SMALLEST_ERROR = 1e-8
_LATENCY = 0


@dataclass(frozen=True)
class Reading:
    """One cell's latency, size and error on one night."""

    taken: datetime
    host: str
    figures: Figures


@dataclass(frozen=True)
class MeasuredRoute:
    cell: str
    #: None where the latest night lacks the cell.
    tile: Tile | None
    #: Oldest first.
    readings: Sequence[Reading]
    #: All that the latest night measured, if it did.
    tonight: Measurements | None

    @property
    def latest(self) -> Reading:
        return self.readings[-1]

    def trend(self, figure: int) -> list[tuple[float, float]]:
        """One of the figures over time, with x and y from 0 to 1. Times are of one host only."""
        values = {
            one.taken: value
            for one in self.readings
            if (value := one.figures[figure]) is not None
            and (figure != _LATENCY or one.host == self.latest.host)
        }
        if len(values) < 2:
            return []
        first, span, top = min(values), max(values) - min(values), max(values.values()) or 1
        return [((taken - first) / span, value / top) for taken, value in values.items()]


def measured_routes(tiles: Iterable[Tile], nights: Sequence[Night]) -> dict[Address, MeasuredRoute]:
    """Every cell that the latest night or an earlier one measured."""
    readings: defaultdict[Address, list[Reading]] = defaultdict(list)
    for night in nights[:-1]:
        for suite, cells in night.measured.items():
            for cell, figures in cells.items():
                host = night.measured_on.get(suite, {}).get(cell, "a host that was not recorded")
                readings[suite, cell].append(Reading(night.started, host, figures))
    by_address, tonight = {tile.cell.address: tile for tile in tiles}, {}
    for address, tile in by_address.items():
        if (report := tile.cell.measured) and (own := report.result.measurements):
            tonight[address], header = own, report.run.header
            taken = nights[-1].started if nights else header.started
            readings[address].append(Reading(taken, header.environment.label, figures_of(own)))
    return {
        address: MeasuredRoute(address[1], by_address.get(address), own, tonight.get(address))
        for address, own in sorted(readings.items())
    }


def side_by_side(
    routes: Mapping[Address, MeasuredRoute],
) -> dict[tuple[str, str, str], list[tuple[MeasuredRoute, tuple[float, ...]]]]:
    """By model, suite and host, fastest first. Each route has its three bars, from 0 to 1."""
    groups: defaultdict[tuple[str, str, str], list[MeasuredRoute]] = defaultdict(list)
    for (suite, cell), route in routes.items():
        groups[cell.partition("/")[0], suite, route.latest.host].append(route)
    return {
        key: [(route, _bars(route, own)) for route in sorted(own, key=_latency)]
        for key, own in groups.items()
    }


def _latency(route: MeasuredRoute) -> float:
    return route.latest.figures[_LATENCY] or math.inf


def _bars(route: MeasuredRoute, among: Sequence[MeasuredRoute]) -> tuple[float, ...]:
    *linear, error = (figure or 0 for figure in route.latest.figures)
    shares = (
        figure / (max(one.latest.figures[at] or 0 for one in among) or 1)
        for at, figure in enumerate(linear)
    )
    return *shares, 1 - math.log(min(max(error, _SMALLEST_ERROR), 1), _SMALLEST_ERROR)
