"""Starting the workers of `conformance run --tx`."""

from collections.abc import Generator, Sequence, Set
from typing import Any

import pytest

from torch_conformance.plugin.scheduling import cell_id_in


class Remotes:
    def __init__(self, specs: Sequence[str], cell_ids: Set[str]) -> None:
        self.specs = specs
        self._cell_ids = cell_ids
        self._connected = 0

    def arguments(self) -> list[str]:
        # Without a chdir, xdist would leave the worker's checkout for an empty folder.
        specs = (spec if "chdir=" in spec else f"{spec}//chdir=." for spec in self.specs)
        # Connecting again to a machine that has died may block for ever.
        return ["--dist=load", "--max-worker-restart=0", *(f"--tx={spec}" for spec in specs)]

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        # xdist would copy our pytest into the worker's checkout, over any folder of that name.
        session: Any = config.pluginmanager.getplugin("dsession")
        session.nodemanager.roots = []

    def pytest_xdist_newgateway(self) -> None:
        self._connected += 1

    def pytest_xdist_node_collection_finished(self, node: Any, ids: list[str]) -> None:
        if odd := self._cell_ids ^ set(map(cell_id_in, ids)):
            raise pytest.UsageError(
                f"the worker at {node.gateway.spec} has another matrix: {min(odd)} is on one side "
                "only. Bring its checkout in line with this one."
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        try:
            yield
        except Exception as error:
            spec = self.specs[min(self._connected, len(self.specs) - 1)]
            raise pytest.UsageError(
                f"--tx {spec}: the worker did not start ({type(error).__name__}: {error}). Write "
                "ssh=HOST//python=PYTHON//chdir=SUITE or socket=HOST:PORT, and check that it is up."
            ) from error
