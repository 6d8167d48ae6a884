"""The test module of `conformance run`, which needs no `conformance/` folder."""

from torch_conformance.plugin.testing import CellTest


def test_cell(conformance_cell: CellTest) -> None:
    conformance_cell.check()
