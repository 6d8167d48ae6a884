"""Whether two stretches of a program are the same but for the values that they work on."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from torch_conformance.recipes.python_code.flow.program import (
    FACT,
    RELIES,
    Check,
    Item,
    Step,
    Var,
)


class Match:
    """Collects the values that stand in the same places."""

    def __init__(self, holders: Mapping[sympy.Symbol, Var]) -> None:
        """`holders` has the value of each symbol, in the order in which they were made."""
        self._holders = holders
        self.pairs: list[tuple[Var, Var]] = []

    def steps(self, first: Sequence[Item], second: Sequence[Item]) -> bool:
        def outline(item: Item) -> Any:
            if isinstance(item, Check):
                return [Check, item.condition]
            return [item.op, item.args, item.results] if isinstance(item, Step) else item

        ours, theirs = (
            [outline(one) for one in steps if getattr(one, "op", None) not in (FACT, RELIES)]
            for steps in (first, second)
        )
        return self.values(ours, theirs)

    def values(self, first: Any, second: Any) -> bool:
        if isinstance(first, Var) and isinstance(second, Var):
            self.pairs.append((first, second))
            return first.dtype == second.dtype and self.values(first.shape, second.shape)
        if isinstance(first, sympy.Basic) and isinstance(second, sympy.Basic):
            return self._expressions(first, second)
        if type(first) is not type(second):
            return False
        if isinstance(first, dict):
            return first.keys() == second.keys() and all(
                self.values(value, second[key]) for key, value in first.items()
            )
        if isinstance(first, list | tuple):
            return len(first) == len(second) and all(map(self.values, first, second))
        return first is second or bool(first == second)

    def _expressions(self, first: Any, second: Any) -> bool:
        shared = first.free_symbols & second.free_symbols
        ours, theirs = (
            [symbol for symbol in self._holders if symbol in own] if own else []
            for own in (first.free_symbols - shared, second.free_symbols - shared)
        )
        renamed = dict(zip(ours, theirs, strict=False))
        self.pairs += [(self._holders[a], self._holders[b]) for a, b in renamed.items()]
        self.pairs += [(self._holders[a],) * 2 for a in shared if a in self._holders]
        return bool(first.xreplace(renamed) == second)
