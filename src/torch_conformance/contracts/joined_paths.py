"""What the engine and a recipe that has joined a model's paths tell each other."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Declared:
    """What may vary in the inputs, as in a `Subject`."""

    dynamic: Sequence[Mapping[int, str]] = ()
    ranges: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)
    values: Mapping[int, tuple[float, float]] = field(default_factory=dict)


class JoinedPaths(Protocol):
    #: Whether the outputs have the sizes that the model's own have.
    keeps_sizes: bool

    def declare(self, inputs: Declared) -> None:
        """Before the module's first call."""

    def turning_sizes(self) -> list[dict[str, int]]:
        """The sizes at which a branch on a size turns. No exporter sees such a branch."""

    def sides_taken(self, inputs: Sequence[torch.Tensor]) -> Mapping[Hashable, tuple[str, bool]]:
        """By side of a branch, its line with its answer, and whether these flat inputs take it."""


def attach(paths: JoinedPaths, module: torch.nn.Module) -> None:
    # Behind a function, since all else that a module holds is put back as it was after each call.
    vars(module)["_joined_paths"] = lambda: paths


def joined_paths(module: torch.nn.Module) -> JoinedPaths | None:
    paths: JoinedPaths | None = vars(module).get("_joined_paths", lambda: None)()
    return paths


def joined_paths_within(module: torch.nn.Module) -> list[JoinedPaths]:
    """A later recipe may have wrapped the module."""
    return [paths for part in module.modules() if (paths := joined_paths(part))]
