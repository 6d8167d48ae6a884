"""The contract of a rewrite: a recipe that replaces single ops of a program."""

from dataclasses import dataclass, field, replace
from typing import Self

from torch_conformance.contracts.recipe import Point, Recipe


@dataclass(frozen=True, kw_only=True)
class Rewrite(Recipe):
    """An equivalent form of some ops, in plain PyTorch. The search proposes it for those ops."""

    point: Point = field(default=Point.PROGRAM, init=False)
    function: str = field(default="torch_conformance.recipes.rewriting:rewrite", init=False)
    includes: tuple[str, ...] = field(default=("reshape-views",), init=False)
    #: What must hold for the form to give the op's results. Write "" if it does for all operands.
    assumption: str = field()
    #: `package.module:function`. It is called with the op, and then with every argument of the op's
    #: schema in order. It returns the op's results, or NotImplemented if it does not apply.
    form: str
    #: The ops that it replaces, as `aten.cumsum`. Empty for any op.
    ops: tuple[str, ...] = ()
    #: Ops that merely call one of `ops`, as `aten.conv1d` does. They are opened up to reach it.
    within: tuple[str, ...] = ()
    #: For a rewrite of any op: a function that says, from the op's operands and results as one list
    #: of example tensors, whether to call the form.
    condition: str = ""
    #: Whether its name ends in the one op to replace. `{op}` in its summary stands for that op.
    takes_op: bool = False
    #: Whether the form gets float32 in place of float16 and bfloat16, as PyTorch's kernels do.
    #: False for a form that only moves, compares or chooses values, or computes in a single op.
    widens: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "arguments", (self.name,))

    @property
    def is_for_whole_program(self) -> bool:
        return not self.ops and not self.takes_op

    def for_op(self, op: str) -> Self:
        summary = self.summary.replace("{op}", op)
        return replace(self, name=f"{self.name}.{op}", summary=summary, ops=(op,), takes_op=False)
