"""Links that open exactly the cells that they stand for.

The overview carries named sets of cells, and an address picks among them: `?op=aten.to&tool=tosa`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import urlencode

from torch_conformance.reporting.dashboard.grid import Tile, page_of


class CellSets:
    def __init__(self, tiles: Iterable[Tile]) -> None:
        """`tiles` are in the order of the overview's table."""
        self._positions = {tile.cell.name: position for position, tile in enumerate(tiles)}
        #: By parameter and value, the positions of the cells.
        self.sets: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)

    def add(self, parameter: str, value: str, cells: Iterable[str]) -> None:
        self.sets[parameter].setdefault(value, []).extend(map(self._positions.__getitem__, cells))

    def add_group(self, cause: object, cells: Iterable[str]) -> str:
        """Named after its cause, so that a link to it stays good from night to night."""
        value = hashlib.sha256(repr(cause).encode()).hexdigest()[:10]
        self.add("cause", value, cells)
        return link(cause=value)


def link(**parameters: str) -> str:
    return f"index.html?{urlencode(parameters)}#cells"


def link_to(cells: Sequence[str], **parameters: str) -> str:
    """To the page of a single cell, or else to the table."""
    return page_of(cells[0]) if len(cells) == 1 else link(**parameters)
