"""Environments with other releases. Each is a folder that goes before the user's on Python's path.

It holds only the packages that differ, so that trying another onnxruntime installs no second torch.
"""

import contextlib
import hashlib
import importlib.metadata
import os
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torch_conformance.core.host import installed_version
from torch_conformance.core.store import Store
from torch_conformance.runner.bisect import uv

_ENVIRONMENTS = "environments"


@dataclass(frozen=True)
class Environment:
    #: The packages that differ from the user's.
    pins: uv.Pins
    #: None where none does.
    folder: Path | None

    def variables(self) -> dict[str, str]:
        variables = dict(os.environ)
        if self.folder:
            for name, first in (("PYTHONPATH", self.folder), ("PATH", self.folder / "bin")):
                variables[name] = os.pathsep.join(filter(None, [str(first), variables.get(name)]))
        return variables

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps it from being deleted. Afterwards, the environments must fit their limit again."""
        with FileLock(f"{self.folder}.lock") if self.folder else contextlib.nullcontext():
            if self.folder:
                # Another bisection may have deleted it since it was installed.
                _install(self.pins, self.folder)
            yield
        _prune()


def environment_for(required: uv.Pins, preferred: uv.Pins, in_use: Iterable[str]) -> Environment:
    """With the `required` versions, and where these allow, the `preferred` and installed ones.

    `in_use` are the packages that must go on working, such as torchvision beside another torch.
    Raises UvError.
    """
    pins = {**preferred, **required}
    simple = _installed_apart(pins)
    unmet = {name for name in (*pins, *in_use) if _is_unmet(name, simple)}
    if not unmet:
        return simple
    installed = {
        str(canonicalize_name(one.name)): public(one.version)
        for one in reversed(list(importlib.metadata.distributions()))
        if one.name
    }
    others = sorted({*unmet, *preferred} - required.keys())
    return _installed_apart(uv.resolve([*uv.pinned(required), *others], {**installed, **pins}))


def public(version: str) -> str:
    """Without a build's label, such as `+cpu`."""
    return version.partition("+")[0]


def _installed_apart(pins: uv.Pins) -> Environment:
    pins = {name: version for name, version in pins.items() if not _is_installed(name, version)}
    if not pins:
        return Environment({}, None)
    system = (sys.implementation.cache_tag, sysconfig.get_platform())
    digest = hashlib.sha256(repr((system, uv.pinned(pins))).encode()).hexdigest()[:12]
    folder = Store().folder / _ENVIRONMENTS / f"{uv.pinned(pins)[0].replace('==', '-')}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        _install(pins, folder)
    return Environment(pins, folder)


def _install(pins: uv.Pins, folder: Path) -> None:
    if not folder.is_dir():
        # An interrupted install must not look finished to the next one.
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as draft:
            uv.install(pins, Path(draft, "packages"))
            Path(draft, "packages").rename(folder)
    folder.touch()


def _prune() -> None:
    """Delete those that were used longest ago, until the rest fit the cache's size."""
    store, total = Store(), 0
    with contextlib.suppress(FileNotFoundError):
        folders = [one for one in store.folder.glob(f"{_ENVIRONMENTS}/[!.]*") if one.is_dir()]
        for folder in sorted(folders, key=lambda one: one.stat().st_mtime_ns, reverse=True):
            total += sum(file.lstat().st_size for file in folder.rglob("*"))
            if total > store.max_bytes:
                _delete_unless_in_use(folder)


def _delete_unless_in_use(folder: Path) -> None:
    with (
        contextlib.suppress(Timeout),
        FileLock(f"{folder}.lock", timeout=0),
        # Moved away first, since half an environment would look installed.
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as bin_,
    ):
        folder.rename(Path(bin_, folder.name))


def _is_installed(name: str, version: str) -> bool:
    own = installed_version(name)
    return own is not None and Version(version) in (Version(own), Version(public(own)))


def _is_unmet(name: str, environment: Environment) -> bool:
    """Whether the package needs something that this environment has taken away or lacks."""
    moved = name in environment.pins
    path = [str(environment.folder)] if moved else sys.path
    found = importlib.metadata.distributions(name=name, path=path)
    for need in map(Requirement, next((one.requires for one in found), None) or ()):
        needed = canonicalize_name(need.name)
        if need.marker and not need.marker.evaluate({"extra": ""}):
            continue
        version = environment.pins.get(needed) or installed_version(needed)
        fits = version is not None and need.specifier.contains(version, prereleases=True)
        if not fits and (moved or needed in environment.pins):
            return True
    return False
