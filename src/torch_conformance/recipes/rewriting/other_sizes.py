"""Whether a form that asked about dynamic sizes as it was traced is right for other answers too.

Most such questions only choose between equal ways, or check an argument. To tell those from a
real branch, the traced graph is run at sizes for which each answer changes.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor

from torch_conformance.recipes.internals import example_sizes

#: The value of each dynamic size, by its symbol.
Sizes = dict[Any, Any]
_MAX_ELEMENTS = 1 << 25
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
#: For a size that follows the data, and so has no example.
_UNKNOWN_SIZE = 4


class _TooLarge(Exception):
    pass


def holds_at_other_sizes(
    traced: Callable[..., Any],
    expected: Callable[..., Sequence[Any]],
    operands: Sequence[Any],
    answers: Mapping[Any, Any],
    shapes: Any,
) -> bool:
    example = dict.fromkeys(shapes.var_to_range, sympy.Integer(_UNKNOWN_SIZE))
    example |= example_sizes(shapes)
    outcomes: dict[tuple[Any, ...], bool | None] = {}

    def outcome(sizes: Sizes) -> bool | None:
        if (key := tuple(sizes.values())) not in outcomes:
            outcomes[key] = _agrees(traced, expected, operands, sizes)
        return outcomes[key]

    for question, answer in answers.items():
        others = (
            sizes
            for sizes in _candidates(question, example, shapes.var_to_range)
            if _changes(question, answer, sizes)
        )
        # The op may take none of them, and the question was then a check of its arguments.
        found = (one for one in map(outcome, itertools.islice(others, 12)) if one is not None)
        try:
            if not all(itertools.islice(found, 2)):
                return False
        except _TooLarge:
            return False
    return True


def _changes(question: Any, answer: Any, sizes: Sizes) -> bool:
    try:
        return bool(question.xreplace(sizes) != answer)
    except ZeroDivisionError:
        # The operands' own shapes have no value at these sizes.
        return False


def _candidates(question: Any, example: Sizes, ranges: Mapping[Any, Any]) -> Iterator[Sizes]:
    """The example with one size changed, the likeliest to change the answer first."""
    numbers = [abs(int(one)) for one in question.atoms(sympy.Integer) if abs(one) < 2**31]
    numbers += [int(example[symbol]) for symbol in question.free_symbols]
    near = sorted({number + step for number in numbers for step in range(-2, 3)})
    for size in dict.fromkeys([*near, *range(1, 9), *(1 << power for power in range(4, 17))]):
        for symbol in sorted(question.free_symbols, key=str):
            # torch.export writes a range that starts at 1 as one that starts at 2.
            lowest = 1 if ranges[symbol].lower <= 2 else ranges[symbol].lower
            if lowest <= size <= ranges[symbol].upper:
                yield example | {symbol: sympy.Integer(size)}


def _agrees(
    traced: Callable[..., Any],
    expected: Callable[..., Sequence[Any]],
    operands: Sequence[Any],
    sizes: Sizes,
) -> bool | None:
    """None where the op itself does not take these sizes."""
    generator = torch.Generator().manual_seed(0)
    try:
        values = [_drawn(operand, sizes, generator) for operand in operands]
        wanted = expected(*values)
    except _TooLarge:
        raise
    except Exception:
        return None
    try:
        for got, want in zip(traced(*values), wanted, strict=True):
            if isinstance(want, Tensor):
                torch.testing.assert_close(got, want, rtol=1e-2, atol=1e-4, equal_nan=True)
    except Exception:
        return False
    return True


def _number(value: Any, sizes: Sizes) -> Any:
    if not isinstance(value, _SYMBOLIC):
        return value
    return value.node.pytype(value.node.expr.xreplace(sizes))


def _drawn(operand: Any, sizes: Sizes, generator: torch.Generator) -> Any:
    if not isinstance(operand, Tensor):
        return _number(operand, sizes)
    shape = [_number(size, sizes) for size in operand.shape]
    is_dynamic = any(isinstance(size, torch.SymInt) for size in operand.shape)
    if is_dynamic and math.prod(shape) > _MAX_ELEMENTS:
        raise _TooLarge
    if operand.is_floating_point() or operand.is_complex():
        return torch.randn(shape, dtype=operand.dtype, generator=generator).to(operand.device)
    # Small, as they may be indices.
    return torch.randint(2, shape, generator=generator).to(operand.device, operand.dtype)
