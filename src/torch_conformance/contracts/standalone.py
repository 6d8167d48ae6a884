"""Source for scripts that run without this project, taken from real modules. It imports none."""

import ast
import importlib.util
import pprint
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

PACKAGE = __name__.partition(".")[0]


def source_of(module: str, *names: str) -> str:
    """These top-level definitions of one of our modules, after all that they need.

    What they import from this project is written out in place of the import. A call at the top
    of a module, such as one that turns telemetry off, is kept.
    """
    linker = Linker(lambda name: name.partition(".")[0] == PACKAGE, keeps_calls=True)
    for name in names:
        linker.need(module, name)
    return linker.source()


def bound_source(name: str, module: str, function: str, /, **arguments: Any) -> str:
    """Source that defines `name` as one of our functions with these plain values filled in."""
    values = "".join(f"{key}={pprint.pformat(value)},\n" for key, value in arguments.items())
    call = textwrap.indent(f"{function},\n{values}", "    ")
    bound = f"{name} = functools.partial(\n{call})" if arguments else f"{name} = {function}"
    return joined("import functools", source_of(module, function), bound)


def short_source(name: str, module: str, function: str, *defaults: str) -> str:
    """One of our functions under another name, with other defaults, and without annotations."""
    tree = ast.parse(source_of(module, function))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            if node.name == function:
                node.name, node.args.defaults = name, list(map(ast.Constant, defaults))
        elif isinstance(node, ast.arg):
            node.annotation = None
    tree.body = [one for one in tree.body if getattr(one, "module", None) != "typing"]
    return ast.unparse(tree)


def joined(*sources: str) -> str:
    """One script, in which a top-level statement that several of `sources` have stands once."""
    pieces = {text: statement for source in sources for statement, text in _statements(source)}
    script, after_block = "", False
    for text, statement in pieces.items():
        is_block = isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.If)
        script += ("\n\n" if is_block or after_block else "") + text
        after_block = is_block
    return script.lstrip("\n")


@dataclass
class _Module:
    package: str
    body: dict[ast.stmt, str]
    names: set[str] = field(default_factory=set)
    needed: set[ast.stmt] = field(default_factory=set)


class Linker:
    """Joins the top-level statements that some definitions need, whole and in their order."""

    def __init__(self, is_copied: Callable[[str], bool], *, keeps_calls: bool = False) -> None:
        """`is_copied` says whether a module is written out, or stays an import."""
        self._is_copied, self._keeps_calls = is_copied, keeps_calls
        self._modules: dict[str, _Module] = {}

    def need(self, module_name: str, name: str) -> None:
        module = self._modules.get(module_name) or self._read(module_name)
        if name in module.names:
            return
        module.names.add(name)
        for statement in module.body:
            if name not in _bound_by(statement):
                continue
            module.needed.add(statement)
            if isinstance(statement, ast.ImportFrom) and (other := self._origin(module, statement)):
                self.need(other, next(x.name for x in statement.names if _alias(x) == name))
            for node in ast.walk(statement):
                if isinstance(node, ast.Name):
                    self.need(module_name, node.id)

    def source(self) -> str:
        waiting, pieces = dict(self._modules), list[str]()
        while waiting:
            pieces += self._pieces(next(iter(waiting)), waiting)
        return joined(*pieces)

    def _read(self, name: str) -> _Module:
        spec: Any = importlib.util.find_spec(name)
        body = dict(_statements(spec.loader.get_source(name)))
        module = self._modules[name] = _Module(spec.parent, body)
        if self._keeps_calls:
            self.need(name, _CALLS)
        return module

    def _origin(self, module: _Module, statement: ast.ImportFrom) -> str | None:
        relative = "." * statement.level + (statement.module or "")
        name = importlib.util.resolve_name(relative, module.package)
        return name if self._is_copied(name) else None

    def _pieces(self, name: str, waiting: dict[str, _Module]) -> Iterator[str]:
        module = waiting.pop(name)
        for statement in filter(module.needed.__contains__, module.body):
            if not isinstance(statement, ast.ImportFrom):
                yield module.body[statement]
                continue
            used = [one for one in statement.names if _alias(one) in module.names]
            if origin := self._origin(module, statement):
                yield from self._pieces(origin, waiting) if origin in waiting else ()
                yield from (f"{one.asname} = {one.name}" for one in used if one.asname)
            else:
                yield ast.unparse(ast.ImportFrom(statement.module, used, 0))


def _statements(source: str) -> Iterator[tuple[ast.stmt, str]]:
    """Each top-level statement, and its lines with the comments above them."""
    lines, start = source.split("\n"), 0
    for statement in ast.parse(source).body:
        own = lines[min(start, statement.lineno - 1) : statement.end_lineno]
        yield statement, "\n".join(own).strip() + "\n"
        start = statement.end_lineno or 0


#: Stands for a name that a module's top-level calls bind.
_CALLS = "()"


def _alias(imported: ast.alias) -> str:
    return (imported.asname or imported.name).partition(".")[0]


def _bound_by(statement: ast.stmt) -> Sequence[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        # A decorator such as `@my_op.register_fake` completes `my_op`.
        owners = [one.value for one in statement.decorator_list if isinstance(one, ast.Attribute)]
        return [statement.name, *(one.id for one in owners if isinstance(one, ast.Name))]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return list(map(_alias, statement.names))
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return [node.id for node in names if isinstance(node.ctx, ast.Store)]
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return [_CALLS] if is_call else []
