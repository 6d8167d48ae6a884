"""The requirements of a starter suite, pinned so that its nightly runs what the user ran."""

import importlib.metadata
import json
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torch_conformance.core.bundled import bundled_suite
from torch_conformance.core.host import installed_version

_NAME = "torch-conformance"
_HEADING = """\
# What the nightly installs. Add your models' packages, and the extra of each backend that you add.
# To move on, change a version here: `conformance bisect` finds the release behind any change.
"""


def requirements(extras: Iterable[str], location: str | None) -> str:
    """Each package at its installed version, or else at the one in our constraints.txt."""
    own = f"{_NAME}[{','.join(extras)}]"
    lines = (bundled_suite() / "constraints.txt").read_text(encoding="utf-8").splitlines()
    tested = {canonicalize_name(line.partition("==")[0]): line for line in lines if "==" in line}
    pins = []
    for name in sorted(set(_dependencies(Requirement(own), set())) - {_NAME}):
        if version := installed_version(name):
            # A label such as +cpu names a build that only another index has.
            pins.append(f"{name}=={version.partition('+')[0]}")
        elif name in tested:
            pins.append(tested[canonicalize_name(name)])
    first = f"{own} @ {location}" if location else f"{own}=={installed_version(_NAME)}"
    return _HEADING + "\n".join([first, *pins]) + "\n"


def own_location() -> str | None:
    """Where this package was installed from. None for an index."""
    origin = json.loads(importlib.metadata.distribution(_NAME).read_text("direct_url.json") or "{}")
    if not origin:
        return None
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{_public(url)}@{vcs['commit_id']}"
    if "dir_info" in origin and shutil.which("git"):
        folder = url2pathname(urlsplit(url).path)
        remote = _public(_git(folder, "remote", "get-url", "origin"))
        if remote.startswith("https://") and not _git(folder, "rev-parse", "--show-prefix"):
            return f"git+{remote}@{_git(folder, 'rev-parse', 'HEAD')}"
    return _public(url)


def _public(url: str) -> str:
    """Without a user or token, and over HTTPS: a runner has none of the user's keys."""
    url = re.sub(r"^(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/])", r"https://\1/", url)
    return re.sub(r"^(\w+://)[^/]*@", r"\1", url)


def _git(folder: str, *arguments: str) -> str:
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def _dependencies(wanted: Requirement, seen: set[tuple[str, str]]) -> Iterator[str]:
    """It, and what it needs as far as that is installed. What only some systems need is left to
    the package that needs it, so that the file suits a Mac and a Linux runner alike."""
    name = canonicalize_name(wanted.name)
    yield name
    if installed_version(name) is None:
        return
    for extra in ("", *wanted.extras):
        if (name, extra) in seen:
            continue
        seen.add((name, extra))
        for need in map(Requirement, importlib.metadata.requires(name) or ()):
            for_some_systems = re.search(r"platform|os_name", str(need.marker))
            if not need.marker or (need.marker.evaluate({"extra": extra}) and not for_some_systems):
                yield from _dependencies(need, seen)
