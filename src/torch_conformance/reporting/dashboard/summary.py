"""What goes where: for each model and backend, the best that any exporter and recipe achieve."""

from collections import defaultdict
from dataclasses import dataclass

from torch_conformance.core.vocabulary import THROUGH, Status
from torch_conformance.reporting.dashboard.grid import Grid, Tile
from torch_conformance.reporting.runs.merge import MISSING

_BEST_FIRST = [*THROUGH, MISSING, *(status for status in Status if status not in THROUGH)]


@dataclass(frozen=True)
class Best:
    """One model on one backend."""

    tile: Tile
    #: The names of all its cells.
    cells: list[str]
    is_alarming: bool

    @property
    def answers(self) -> bool:
        """Whether its own page is the answer: it says how the model gets through."""
        return self.tile.cell.status in THROUGH and not self.is_alarming

    @property
    def needs_recipes(self) -> bool:
        return self.tile.cell.status in THROUGH and bool(self.tile.cell.key.recipes)


def best_by_model(grid: Grid) -> dict[str, dict[str, Best]]:
    tiles: defaultdict[str, defaultdict[str, list[Tile]]] = defaultdict(lambda: defaultdict(list))
    for tile in grid.tiles:
        tiles[tile.cell.key.model][tile.cell.key.backend].append(tile)
    return {
        model: {backend: _best(own) for backend, own in tiles[model].items()}
        for model in sorted(tiles)
    }


def _best(tiles: list[Tile]) -> Best:
    def order(tile: Tile) -> tuple[bool, bool, int, int, bool]:
        key, status = tile.cell.key, tile.cell.status
        # Other axes speak only for a backend that has no cell at the defaults, as an NPU has not.
        axes = (status == Status.UNAVAILABLE, bool(key.changed_axes()))
        return *axes, _BEST_FIRST.index(status), len(key.recipes), "caveats" in tile.flags

    names = [tile.cell.name for tile in tiles]
    return Best(min(tiles, key=order), names, any(tile.is_alarming for tile in tiles))
