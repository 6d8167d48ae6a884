"""Links that open exactly the cells that they stand for.

The overview carries named sets of cells, and an address picks among them: `?op=aten.to&tool=tosa`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import urlencode

from torch_conformance.core.files import digest_of
from torch_conformance.reporting.dashboard.grid import Tile, page_of

BADGES = "badges"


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
        value = digest_of(cause)[:10]
        self.add("cause", value, cells)
        return link(cause=value)


def link(**parameters: str) -> str:
    return f"index.html?{urlencode(parameters)}#cells"


def link_to(cells: Sequence[str], **parameters: str) -> str:
    """To the page of a single cell, or else to the table."""
    return page_of(cells[0]) if len(cells) == 1 else link(**parameters)


def badge_of(backend: str, suite: str | None = None) -> str:
    """Without a suite, the badge of the first suite that has the backend."""
    names = [suite.removesuffix(".yaml"), backend] if suite else [backend]
    return "/".join([BADGES, *(re.sub(r"[^\w-]", "_", name)[:80] for name in names)]) + ".svg"
