"""Whether two turns of a loop may stand for all, as far as the source of its function shows.

A list that the loop fills then has two entries. Only a few uses of it can be put right.
"""

import ast
import functools
import linecache
from collections.abc import Iterable
from types import FrameType

#: What gives each turn its item from the turn's number alone.
_COUNTS = ("range", "enumerate", "zip", "reversed", "len", "int", "min", "max")
_TAKES_ALL = ("stack", "cat", "concat", "len")
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


@functools.lru_cache(maxsize=8)
def _parents(source: str) -> dict[ast.AST, ast.AST]:
    nodes = ast.walk(ast.parse(source))
    return {child: node for node in nodes for child in ast.iter_child_nodes(node)}


def may_be_rolled(frame: FrameType, grown: Iterable[str]) -> bool:
    """`frame` stands at the head of the loop, and `grown` are its variables that got longer."""
    parents = _parents("".join(linecache.getlines(frame.f_code.co_filename)))
    loops = [
        node
        for node in parents
        if isinstance(node, ast.For | ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp)
        and node.lineno <= frame.f_lineno <= (_head(node).end_lineno or 0)
    ]
    if len(loops) != 1 or not isinstance(loop := loops[0], ast.For | ast.ListComp):
        return False
    function: ast.AST = loop
    while function in parents and not isinstance(function, _FUNCTIONS):
        function = parents[function]
    calls = (one.func for one in ast.walk(_head(loop)) if isinstance(one, ast.Call))
    if not all(map(_counts, calls)) or any(isinstance(x, ast.Yield) for x in ast.walk(function)):
        return False
    names, lists = set(grown), list[ast.AST]()
    if isinstance(loop, ast.ListComp):
        if len(loop.generators) > 1:
            return False
        targets = getattr(parents[loop], "targets", [])
        if len(targets) == 1 and isinstance(targets[0], ast.Name):
            names.add(targets[0].id)
        else:
            lists.append(loop)
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load):
            lists.append(node)
    return all(_is_followed(one, parents[one]) for one in lists)


def _head(loop: ast.AST) -> ast.expr:
    return loop.iter if isinstance(loop, ast.For) else loop.generators[-1].iter  # type: ignore[attr-defined]


def _counts(function: ast.expr) -> bool:
    if isinstance(function, ast.Attribute):
        return ast.unparse(function.value) != "itertools"
    return isinstance(function, ast.Name) and function.id in _COUNTS


def _is_followed(node: ast.AST, use: ast.AST) -> bool:
    if isinstance(use, ast.Call):
        name = ast.unparse(use.func).rpartition(".")[2]
        return use.args[:1] == [node] and name in _TAKES_ALL
    if isinstance(use, ast.Subscript):
        return isinstance(use.ctx, ast.Load) and ast.unparse(use.slice) == "-1"
    return isinstance(use, ast.Attribute) and use.attr == "append"
