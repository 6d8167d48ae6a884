"""The keys of a manifest. Stored by users: add keys with defaults, never rename or remove."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, Field

from torch_conformance.core.axes import AxisLists
from torch_conformance.core.vocabulary import Stage
from torch_conformance.core.yamlfile import Section, Several
from torch_conformance.suite.matrix.schema import Version


def _check_range(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        example = "'>=2.11,<2.15'"
        raise ValueError(f"'{text}' is not a version range. Write it like {example}.") from None
    return text


def _in_range(version: str, text: str) -> bool:
    return SpecifierSet(text).contains(version, prereleases=True)


Bound = Annotated[float, Field(ge=0)]
BOUNDS = ("max_error", "relative_l2")


class Conditions(Section):
    """The hosts on which an entry holds."""

    os: Several[Literal["linux", "macos", "windows"]] | None = None
    packages: dict[str, Annotated[str, AfterValidator(_check_range)]] = {}

    def hold(self, os: str, versions: Mapping[str, str]) -> bool:
        return (self.os is None or os in self.os) and all(
            name in versions and _in_range(versions[name], text)
            for name, text in self.packages.items()
        )

    def can_hold_with(self, other: "Conditions") -> bool:
        if self.os is not None and other.os is not None and not set(self.os) & set(other.os):
            return False
        shared = self.packages.keys() & other.packages.keys()
        return all(_satisfiable(f"{self.packages[n]},{other.packages[n]}") for n in shared)


def _satisfiable(text: str) -> bool:
    """A range that holds any version holds one of its own bounds, or one just above."""
    bounds = [clause.version.removesuffix(".*") for clause in SpecifierSet(text)]
    just_above = [f"{bound}.0.0.0.1" for bound in bounds if bound.replace(".", "").isdigit()]
    return any(_in_range(version, text) for version in itertools.chain("0", bounds, just_above))


class Entry(AxisLists):
    """Some cells of one backend, and how they are known to fail."""

    model: Several[str] | None = None
    exporter: Several[str] | None = None
    recipes: Several[str] = []
    #: Ids of cells that the keys above select and the entry does not cover.
    but_not: Several[str] = []
    when: Conditions = Conditions()

    status: Literal["fail", "crash", "timeout", "invalid"] | None = None
    stage: Stage | None = None
    emulated: bool = False
    match: Annotated[str, Field(min_length=1)] | None = None
    ops: Several[str] | None = None

    #: In the op suite: the fewest of an op's samples that must be right.
    right: Annotated[int, Field(ge=1)] | None = None
    #: For wrong values: the most that the comparison's figures of these names may be.
    max_error: Bound | None = None
    relative_l2: Bound | None = None
    #: The edition of the calls on which the bounds were measured.
    edition: Annotated[int, Field(ge=1)] | None = None
    reason: Annotated[str, Field(min_length=1)]
    link: str | None = None

    @property
    def pins(self) -> tuple[object, ...]:
        ops = None if self.ops is None else frozenset(self.ops)
        return (self.status, self.stage, self.match, ops)


class ManifestFile(Section):
    version: Version = 1
    xfail: Several[Entry] = []
