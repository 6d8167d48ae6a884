"""What torch.export has assumed of the dynamic sizes, without putting it into the program."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from traceback import FrameSummary
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils._sympy.printers import PythonPrinter

from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.graph import sites
from torch_conformance.tensors.reference.domain import Domain, Sizes

#: Every size up to this is searched for one that breaks a guard, and above it only some.
EVERY_SIZE = 300
#: No real input is larger. Guards about 32-bit indices only choose among torch's kernels.
LARGEST = 1 << 24


@dataclass(frozen=True)
class Guard:
    #: In the dimensions' own names, as `sequence <= 32`.
    text: str
    names: frozenset[str]
    holds: Callable[[Sizes], bool]
    constants: Sequence[int]
    #: With the line that has made the exporter assume it.
    blocker: Blocker

    def broken_by(self, example: Sizes, domain: Domain) -> Iterator[Sizes]:
        """For each dimension, the nearest declared size on each side that breaks it."""
        far = {n + step for n in self.constants for step in (-1, 0, 1)}
        far |= {3 << shift for shift in range(7, 23)}
        options = sorted({*range(2, EVERY_SIZE), *(n for n in far if 1 < n <= LARGEST)})
        groups = [*({name} for name in sorted(self.names)), self.names][: 1 + len(self.names)]
        for names in groups if len(self.names) > 1 else groups[:1]:
            own = max(example[name] for name in names)
            for side in ([n for n in options if n > own], [n for n in options if n < own][::-1]):
                tried = (example | dict.fromkeys(names, n) for n in side)
                broken = (one for one in tried if domain.allows(one) and not self.holds(one))
                if nearest := next(broken, None):
                    yield nearest


def dimensions_of(
    program: ExportedProgram, axes: Sequence[Mapping[int, str]]
) -> tuple[dict[Any, str], Any]:
    """The declared dimensions' names by their symbols, and the symbols' environment, if any."""
    inputs = set(program.graph_signature.user_inputs)
    examples = [node.meta.get("val") for node in program.graph.nodes if node.name in inputs]
    names, shapes = {}, None
    for tensor, named in zip(examples, axes, strict=False):
        for axis, name in named.items():
            if isinstance(size := tensor.shape[axis], torch.SymInt):
                names[size.node._expr] = names[size.node.expr] = name
                shapes = size.node.shape_env
    return names, shapes


def evaluator(expression: Any, names: Mapping[Any, str]) -> Callable[[Sizes], Any]:
    """Far faster than sympy's substitution."""
    own = {str(symbol): names[symbol] for symbol in expression.free_symbols}
    code = compile(PythonPrinter().doprint(expression), "<size>", "eval")
    return lambda sizes: eval(code, dict(SYMPY_INTERP), {x: sizes[name] for x, name in own.items()})


def guards_of(program: ExportedProgram, axes: Sequence[Mapping[int, str]]) -> list[Guard]:
    """Only those that are about declared dimensions alone."""
    names, shapes = dimensions_of(program, axes)
    if shapes is None:
        return []
    conditions: dict[Any, Sequence[Any]] = {
        one.expr: [one.sloc.framework_loc] for one in shapes.guards
    }
    # The ONNX exporter turns its guards into assertions, and then drops those.
    for one in itertools.chain(*shapes.deferred_runtime_asserts.values()):
        conditions.setdefault(one.expr, one.stack.summary())
    for symbol, span in program.range_constraints.items():
        places = shapes.var_to_range_sloc.get(symbol)
        conditions.setdefault(symbol >= span.lower, [places and places.lower.framework_loc])
        if span.upper < LARGEST:
            conditions.setdefault(symbol <= span.upper, [places and places.upper.framework_loc])
    return [
        _guard(condition, names, frames)
        for condition, frames in conditions.items()
        if condition.free_symbols and condition.free_symbols <= names.keys()
        if not any(number >= 2**31 - 2 for number in condition.atoms(sympy.Integer))
    ]


def _guard(condition: Any, names: Mapping[Any, str], frames: Sequence[Any]) -> Guard:
    own = {symbol: names[symbol] for symbol in condition.free_symbols}
    value = evaluator(condition, names)

    def holds(sizes: Sizes) -> bool:
        try:
            return bool(value(sizes))
        except ZeroDivisionError:
            return False

    named = condition.xreplace({symbol: sympy.Symbol(name) for symbol, name in own.items()})
    text = f"{named.lhs} {named.rel_op} {named.rhs}" if isinstance(named, sympy.Rel) else str(named)
    lines = [(one.filename, one.lineno or 0) for one in frames if isinstance(one, FrameSummary)]
    blocker = sites.place(Blocker(op=kinds.NO_OP), lines)
    constants = [abs(int(one)) for one in condition.atoms(sympy.Integer)]
    return Guard(text, frozenset(own.values()), holds, constants, blocker)
