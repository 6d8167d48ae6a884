"""From the paths that a job has used to what its result depends on."""

import contextlib
import importlib.util
import os
import sysconfig
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from platformdirs import user_cache_path

from torch_conformance.core import store
from torch_conformance.isolation.accesses import Access, How
from torch_conformance.runner.cache.dependencies import (
    SITE_PACKAGES,
    Dependency,
    Kind,
    for_path,
    hub_repository,
)

#: The key of a cell covers Python and our own code; the rest is the system's passing state.
COVERED = (
    *(os.path.realpath(sysconfig.get_path(name)) + os.sep for name in ("stdlib", "platstdlib")),
    str(Path(__file__).resolve().parents[2]) + os.sep,
    *("/proc/", "/sys/", "/dev/"),
)


class Paths:
    """Leaves out what a cell's key covers, and what lies in a job's own folders."""

    def __init__(self, own_folders: Iterable[str | Path] = ()) -> None:
        self._own: tuple[str, ...] = ()
        # What we keep in our own cache is named by all that it was made from.
        self.ignore(user_cache_path("torch-conformance"), *own_folders)

    def ignore(self, *folders: str | Path) -> None:
        self._own += tuple(os.path.realpath(folder) + os.sep for folder in folders)

    def dependency(self, name: str, kind: Kind = Kind.FILE) -> Dependency | None:
        if name.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                name = importlib.util.source_from_cache(name)
        # Not resolved where that can be helped: a link that is pointed elsewhere is a change.
        path = os.path.realpath(name) if os.pardir in name else os.path.abspath(name)  # noqa: PTH100
        real = path if path.startswith((*SITE_PACKAGES, *COVERED)) else os.path.realpath(path)
        if real.startswith(SITE_PACKAGES):
            package = for_path(real)
            # Every package's metadata is read in a search for plugins.
            return None if package.name.endswith(("__pycache__", "-info")) else package
        inside = real + os.sep
        covered = inside.startswith(COVERED) and not inside.startswith("/dev/shm/")
        ours = inside.startswith(self._own) or store.SUFFIX in real
        # Resolving a job's own folder looks at each one above it, such as a run's.
        ours |= kind is Kind.FILE and any(own.startswith(inside) for own in self._own)
        return None if covered or ours else Dependency(kind, path)

    def dependencies(self, accesses: Counter[Access]) -> Iterator[Dependency | None]:
        listed = {Path(path) for how, path in accesses if how is How.LISTED}
        for how, path in accesses:
            if how is How.LISTED:
                yield self.dependency(path, Kind.LISTING)
            elif (found := self.dependency(path)) and found.kind is Kind.FILE:
                # Python asks for the time of each source that it imports, and of each folder above.
                file = Path(found.name)
                is_data = file.suffix != ".py" and (os.path.isfile(file) or file.parent in listed)  # noqa: PTH113
                yield found._replace(kind=Kind.TIME) if how is How.EXAMINED and is_data else found
                yield hub_repository(path)
            else:
                yield found
