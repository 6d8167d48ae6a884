"""The contract of a recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from torch_conformance.core.errors import RecipeFailure, Unavailable
from torch_conformance.core.functions import load_function
from torch_conformance.core.messages import describe


class Point(StrEnum):
    """Where a recipe hooks in, which is also what its function is given."""

    #: The torch.nn.Module, after the reference is taken and before export.
    MODULE = "module"
    #: The ExportedProgram, before conversion. Only `export` makes one.
    PROGRAM = "program"
    #: The backend's options, before conversion, in a process that serves this cell alone: the
    #: place to register translations in a converter's tables too.
    OPTIONS = "options"
    #: What the backend's `convert` returned.
    IR = "ir"


@dataclass(frozen=True)
class Recipe:
    """A workaround that keeps the model's meaning.

    Its function takes one argument, and returns a replacement or changes it in place and returns
    None. A module whose outputs differ in form from the original's has a method
    `restore_outputs(outputs)`, which the host applies to what the backend returns.
    """

    name: str
    point: Point
    #: `package.module:function` or `file.py:function`. Named, so that listing imports no torch.
    function: str
    #: What it does and why, in a line.
    summary: str = ""
    #: The blockers that it removes: shell-style patterns for a blocker's op or kind, or for the
    #: cell's message.
    removes: tuple[str, ...] = ()
    #: The backends for which it makes sense; empty for all.
    backends: tuple[str, ...] = ()

    def load(self) -> Callable[[Any], Any]:
        return load_function(self.function)

    def apply(self, target: Any) -> Any:
        try:
            replacement = self.load()(target)
        except (Unavailable, OSError):
            raise
        except Exception as error:
            raise RecipeFailure(f"recipe {self.name}: {describe(error)}") from error
        return target if replacement is None else replacement
