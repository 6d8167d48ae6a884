"""Asking uv, which knows the user's indexes, about releases, and having it install them."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torch_conformance.contracts.job import find_tool
from torch_conformance.core.errors import InputError, Unavailable
from torch_conformance.core.messages import one_line
from torch_conformance.runner.bisect.uv_settings import index_settings

#: By package, as `canonicalize_name` spells it: a version.
Pins = Mapping[str, str]


class UvError(Exception):
    """uv refused. The text is what it printed."""

    @property
    def is_no_solution(self) -> bool:
        return "No solution found" in str(self)

    @property
    def summary(self) -> str:
        return one_line(" ".join(re.sub(r"[^\x20-\x7e]", " ", str(self)).split()))


def releases_between(
    package: str, low: Version, high: Version, *, prereleases: bool = False
) -> list[Version]:
    """Oldest first, without the two ends."""
    early = "allow" if prereleases else "disallow"
    found: set[Version] = set()
    # uv lists no releases, but it picks the newest of a range, or says which ones it cannot take.
    while True:
        excluded = "".join(f",!={version}" for version in (low, high, *found))
        try:
            # `>` would leave out the post-releases of `low`, and `<` the pre-releases of `high`.
            wanted = f"{package}>={low.public},<={high.public}{excluded}"
            new = {Version(resolve([wanted], {}, "--no-deps", f"--prerelease={early}")[package])}
        except UvError as error:
            new = {one for one in _versions_named(package, str(error)) if low < one < high} - found
            if not new and not error.is_no_solution:
                raise InputError(
                    f"uv cannot list the releases of {package}: {error.summary}"
                ) from None
        if not new:
            return sorted(
                one for one in found if low < one < high and (prereleases or not one.is_prerelease)
            )
        found |= new


def resolve(requirements: Iterable[str], preferred: Pins, *options: str) -> dict[str, str]:
    """The packages that these need, each at its preferred version where that fits."""
    with tempfile.TemporaryDirectory() as folder:
        # uv keeps the versions that it finds in its output file, where it can.
        pins = Path(folder, "pins.txt")
        pins.write_text("\n".join(pinned(preferred)))
        plain = ["--no-header", "--no-annotate", "--output-file", str(pins)]
        _uv("compile", *plain, *options, "-", stdin="\n".join(requirements))
        lines = [Requirement(line) for line in pins.read_text().splitlines() if "==" in line]
    return {canonicalize_name(line.name): next(iter(line.specifier)).version for line in lines}


def install(pins: Pins, target: Path) -> None:
    _uv("install", "--no-deps", "--target", str(target), *pinned(pins))


def pinned(pins: Pins) -> list[str]:
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def _versions_named(package: str, text: str) -> Iterable[Version]:
    name = "[-_.]".join(map(re.escape, package.split("-")))
    text = text.partition("hint:")[0]
    for found in re.findall(rf"\b{name}(?:==|>=|<=|-)(\d[\w.+!]*\w|\d)", text, re.IGNORECASE):
        with contextlib.suppress(InvalidVersion):
            yield Version(found)


def _uv(command: str, *arguments: str, stdin: str = "") -> None:
    try:
        uv = find_tool("uv")
    except Unavailable:
        raise InputError("bisect needs uv: pip install uv") from None
    words = [uv, "pip", command, "--quiet", "--color=never", "--python", sys.executable, *arguments]
    # The user's pins are what a bisection has to leave.
    pinning = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_NO_CONFIG")
    variables = {name: value for name, value in os.environ.items() if name not in pinning}
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "uv.toml")
        settings.write_text(index_settings(), encoding="utf-8")
        variables["UV_CONFIG_FILE"] = str(settings)
        done = subprocess.run(
            words, env=variables, input=stdin, capture_output=True, text=True, check=False
        )
    if done.returncode:
        raise UvError(done.stderr)
