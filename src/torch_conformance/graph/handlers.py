"""The `except` clauses that no graph has, where the data decides whether they run."""

import ast
import functools
import linecache
import re
from typing import Any

from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.graph import sites
from torch_conformance.graph.ops import op_name
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.observation import sized_by_data

_NEEDS_ELEMENTS = re.compile(r"aten\.((a|arg)?(max|min)|aminmax|select|topk|kthvalue|mode|view)")
_CATCHES = re.compile(r"None|.*\b(\w*Exception|RuntimeError|IndexError|LookupError)\b.*")
_DETAIL = "the export has no `except`, and this op may raise for a size that the data decides"


def dropped_handlers(eager: Eager) -> list[Blocker]:
    """For example, around the `max` of a selection that may be empty."""
    found, paths, selected = list[Blocker](), sites.module_paths(eager.module), False

    def watch(op: Any, args: Any, kwargs: Any) -> Any:
        nonlocal selected
        if selected and not found and _NEEDS_ELEMENTS.fullmatch(name := op_name(op) or ""):
            stack = sites.live_stack()
            start = max(at for at, (x, _) in enumerate(stack) if x.f_code is Eager.call.__code__)
            frames = sites.below_adapter([(x.f_code.co_filename, n) for x, n in stack[start:]])
            if any(not sites.is_torch(x) and x[1] in _guarded_lines(x[0]) for x in frames):
                blocker = Blocker(op=name, kind=kinds.BRANCH, detail=_DETAIL)
                found.append(sites.place_on(blocker, stack, paths))
        selected = selected or sized_by_data(op, args)
        return op(*args, **kwargs)

    if eager.observation and eager.observation.selects:
        eager.replay([Call("", eager.example, None)], watch)
    return found


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    """Those in a `try` whose handler catches what an op raises, and goes on."""
    return {
        line
        for node in ast.walk(ast.parse("".join(linecache.getlines(file))))
        if isinstance(node, ast.Try)
        for handler in node.handlers
        if _CATCHES.fullmatch(ast.unparse(handler.type or ast.Constant(None)))
        and not isinstance(handler.body[-1], ast.Raise)
        for line in range(node.lineno, (node.body[-1].end_lineno or node.lineno) + 1)
    }
