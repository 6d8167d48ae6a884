"""The contract of a recipe."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from torch_conformance.core.errors import RecipeFailure, Unavailable
from torch_conformance.core.functions import load_function
from torch_conformance.core.messages import describe


class Refusal(RecipeFailure):
    """From `restore_outputs`: the file says that this call is outside a recipe's assumption."""


class Point(StrEnum):
    """Where a recipe hooks in, which is also what its function is given."""

    #: The torch.nn.Module, after the reference is taken and before export.
    MODULE = "module"
    #: The ExportedProgram: the artifact of `export`, and what `onnx` translates.
    PROGRAM = "program"
    #: The `Narrowing`: what is asked of the quantizer, or of a narrow float type.
    NARROWING = "narrowing"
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
    #: What must hold of the model or its inputs for the meaning to be kept. Empty if nothing must.
    assumption: str = ""
    #: The work or memory that it adds. Empty if that is too little to matter.
    cost: str = ""
    #: The names of the recipes whose work it does too.
    includes: tuple[str, ...] = ()
    #: Passed to the function after its target.
    arguments: tuple[str, ...] = ()
    #: `package.module:function` that proves the assumption for one program, or raises. It is given
    #: the program's `recipes.proofs.facts.Facts`, and the nodes that the recipe acts on.
    proof: str = ""
    #: True if the function itself refuses a model, or has the file refuse a call, where the
    #: assumption does not hold.
    checks_assumption: bool = False
    #: Whether its error says what in the model's own code is in the way, and is shown for that.
    explains_refusal: bool = False
    #: The ops that it makes faster. `ship` tries it first on a model that has one.
    speeds_up: tuple[str, ...] = ()
    #: Patterns for what a model must have one of, if `removes` alone would lead the search astray:
    #: an op such as `aten.lstm`, the class of a module, or a trait in `core.kinds`.
    needs: tuple[str, ...] = ()

    @property
    def is_enforced(self) -> bool:
        """Whether it cannot give a wrong answer in silence. The search takes no other recipe."""
        return not self.assumption or bool(self.proof) or self.checks_assumption

    def load(self) -> Callable[..., Any]:
        return load_function(self.function)

    def explanation(self) -> str:
        """What it does, assumes and costs, in a line."""
        assumption, cost = self.assumption or "nothing", self.cost or "next to nothing"
        if self.assumption and self.is_enforced:
            assumption += " (proved for the model)" if self.proof else " (checked)"
        return f"{self.name}: {self.summary} Assumes: {assumption}. Costs: {cost}."

    def apply(self, target: Any) -> Any:
        try:
            replacement = self.load()(target, *self.arguments)
        except (Unavailable, OSError):
            raise
        except Exception as error:
            raise RecipeFailure(f"recipe {self.name}: {describe(error)}") from error
        return target if replacement is None else replacement


def merged(recipes: Iterable[Recipe]) -> list[Recipe]:
    """Neighbours that differ only in their arguments become one call with all of those.

    Rewrites work that way, so that each also applies to the ops that the others produce.
    """
    calls: list[Recipe] = []
    for recipe in recipes:
        last = calls[-1] if calls else None
        if last and last.arguments and recipe.arguments and last.function == recipe.function:
            name, arguments = f"{last.name}+{recipe.name}", (*last.arguments, *recipe.arguments)
            calls[-1] = Recipe(name, last.point, last.function, arguments=arguments)
        else:
            calls.append(recipe)
    return calls
