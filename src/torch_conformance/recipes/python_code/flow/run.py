"""One way through a model: the questions that its Python asks, and the answers that it is given."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeAlias

import sympy
import torch
from sympy import oo
from torch.fx.experimental.symbolic_shapes import constrain_range

from torch_conformance.recipes.internals import AskingShapes
from torch_conformance.recipes.python_code.flow import frames, numbers
from torch_conformance.recipes.python_code.flow.program import (
    FACT,
    RELIES,
    CannotFollow,
    Check,
    Expr,
    Item,
    Place,
    Step,
    Var,
    symbols_in,
)

#: The answers so far.
Path: TypeAlias = tuple[bool, ...]
#: A loop that has not ended by itself after the longest number of turns is given the shorter one.
LONGEST_LOOP, ENDLESS_LOOP = 128, 64
#: A number that Python needs as such, say to pick from a list, gets a path for each of its values.
MOST_CASES = 32
#: How far the sizes on both sides of a branch are looked for.
_FURTHEST_SIZE = 1 << 13


class Again(BaseException):
    """The runs so far are void, since something has been learnt about how to run the model."""


class Refused(BaseException):
    """The file has no answer on this path."""


def no_maximum(count: Expr, place: Place, most: int) -> str:
    names = " and ".join(sorted(map(numbers.dimension_of, symbols_in(count))))
    return (
        f"the loop at {place} must be written out, so give {names} a maximum with --size that "
        f"keeps it to {most} turns"
    )


class EagerError(RuntimeError, IndexError):
    """PyTorch raises one or the other on this path, and the model may catch it."""


@dataclass(frozen=True)
class Question:
    condition: Expr
    place: Place
    #: For each of the model's frames: which call it is, where it stands and what it holds.
    calls: Sequence[int]
    sites: Sequence[frames.Site]
    state: Any
    #: Which of the tensors in `state` share their memory.
    sharing: Sequence[Any]


@dataclass
class Stretch:
    """From one question to the next."""

    steps: list[Item] = field(default_factory=list)
    #: A `Question`, a `Refused`, or the model's results.
    end: Any = None
    #: Of the tensors that it writes in place, the depth at which the oldest was made.
    oldest_written: float = math.inf


@dataclass
class Survey:
    """What the runs of one model have in common."""

    #: The path of each module, by its id.
    modules: Mapping[int, str]
    attributes: frames.Attributes
    #: The example's value of each dynamic size.
    example: dict[sympy.Symbol, int]
    ends: dict[sympy.Symbol, numbers.Ends]
    stretches: dict[Path, Stretch] = field(default_factory=dict)
    holders: dict[sympy.Symbol, Var] = field(default_factory=dict)
    #: By name: the position of an input, the slot of a module's tensor, or a constant.
    sources: dict[str, tuple[Var, Any]] = field(default_factory=dict)
    #: The floats that every backend computes alike, so that Python's rounding of them shows.
    precise: set[sympy.Symbol] = field(default_factory=set)
    serials: dict[Path, int] = field(default_factory=dict)
    #: The shape, strides, type and device of an op's result, by those of its operands.
    layouts: dict[str, Any] = field(default_factory=dict)
    #: Why a run has failed. From then on, a number with few values gets a path for each.
    first_obstacle: str | None = None
    #: The loops that do not end by themselves.
    endless: set[Any] = field(default_factory=set)
    #: How many attempts to record a loop as one have failed.
    peeled: Counter[frames.Site] = field(default_factory=Counter)
    #: By the id of a file's globals: those globals, and the names that stand in for others there.
    shadowed: dict[int, tuple[dict[str, Any], set[str]]] = field(default_factory=dict)

    def sizes_near(self, symbols: set[sympy.Symbol]) -> Iterator[list[dict[sympy.Symbol, int]]]:
        """Rows of sizes, each of which goes up or down from the example's."""
        alone = [[symbol] for symbol in sorted(symbols, key=str)]
        for moved in alone + [list(symbols)] * (len(alone) > 1):
            for step in (1, -1):
                row, sizes = [], dict(self.example)
                while all(
                    self.ends[one][0] <= sizes[one] <= min(self.ends[one][1], _FURTHEST_SIZE)
                    for one in moved
                ):
                    row.append(sizes)
                    # Beyond the sizes at which a remainder shows, a branch is one on a threshold.
                    stride = step * (1 + len(row) // 64) ** 2
                    sizes = sizes | {one: sizes[one] + stride for one in moved}
                yield row


class Run:
    def __init__(self, survey: Survey, answers: Path) -> None:
        self.survey, self._given = survey, answers
        self.shapes = AskingShapes(self._ask, self._assume)
        self.path: Path = ()
        #: While an op works out its result's shape.
        self.in_op = False
        self.has_small_numbers = False
        #: While a turn of a loop is recorded for all turns, that loop.
        self.rolling: frames.Site | None = None
        #: Gives what `frames.state_of` is to show of a tensor.
        self.peek: Any = None
        #: Tells a tensor's memory from that of others: by a name, if it is from outside the call.
        self.owner: Any = None
        #: Is told of each frame that asks something.
        self.on_question: Any = None
        self._own: dict[sympy.Symbol, sympy.Symbol] = {}
        self._symbolic: dict[sympy.Symbol, Any] = {}
        self._answers: dict[Expr, tuple[bool, Var]] = {}
        #: For sums of whole numbers: the ends that the answers leave, and those answers.
        self._narrowed: dict[Expr, tuple[Expr, Expr, tuple[Var, ...]]] = {}
        self._asked: dict[Any, list[bool]] = {}
        self._calls: dict[int, tuple[int, FrameType]] = {}
        self._start_stretch()

    def _start_stretch(self) -> None:
        self.stretch, self._count = Stretch(), itertools.count()
        self._serial = self.survey.serials.setdefault(self.path, len(self.survey.serials))
        self.fact = self.new_var(torch.bool, (), torch.device("cpu"))
        self.add(Step(FACT, (), [self.fact]))

    def end_stretch(self, end: Any) -> None:
        self.stretch.end = end
        self.survey.stretches.setdefault(self.path, self.stretch)

    def new_var(self, dtype: torch.dtype, shape: Sequence[Any], device: torch.device) -> Var:
        name = f"{self._serial}.{next(self._count)}"
        return Var(name, dtype, tuple(map(self.expr, shape)), device, len(self.path))

    def add(self, item: Item) -> None:
        self.stretch.steps.append(item)

    def rely_on(self, facts: Any) -> None:
        """No two paths may be joined in a way that takes one of these answers for both."""
        if facts:
            self.add(Step(RELIES, list(facts), ()))

    def place(self) -> Place:
        return frames.place_in(self.survey.modules)

    @contextlib.contextmanager
    def inside_op(self) -> Iterator[None]:
        before, self.in_op = self.in_op, True
        try:
            yield
        finally:
            self.in_op = before

    def expr(self, value: Any) -> Any:
        """A symbolic number in the program's own symbols. Anything else stays."""
        if isinstance(value, frames.SYMBOLIC):
            value = self._in_own_symbols(value.node.expr)
            return value if value.free_symbols else numbers.exact(value, {})
        return value

    def _in_own_symbols(self, expr: Expr) -> Expr:
        if not expr.free_symbols <= self._own.keys():
            raise CannotFollow("an op gives a size or a number for which there is no rule")
        return expr.xreplace(self._own)

    def symbolic(self, symbol: sympy.Symbol) -> Any:
        """What the model is given for it."""
        if symbol not in self._symbolic:
            if symbol.is_integer:
                value: Any = self.shapes.create_unbacked_symint()
                self._own[value.node.expr] = symbol
                ends = numbers.ends_of(symbol, self.survey.ends)
                low, high = (None if end in numbers.ANY else int(end) for end in ends)
                if low is not None or high is not None:
                    constrain_range(value, min=low, max=high)
            else:
                value = self.shapes.create_unbacked_symfloat()
                self._own[value.node.expr] = symbol
            self._symbolic[symbol] = value
        return self._symbolic[symbol]

    def number(self, var: Var, ends: numbers.Ends) -> Any:
        symbol = numbers.symbol_of(var)
        self.survey.holders.setdefault(symbol, var)
        self.survey.ends.setdefault(symbol, ends)
        return self.symbolic(symbol)

    def ends(self, value: Any) -> numbers.Ends:
        return numbers.ends_of(self.expr(value), self.survey.ends)

    @property
    def has_asked_about_sizes(self) -> bool:
        return not all(map(numbers.follows_data, self._answers))

    def give_up_rolling(self, site: frames.Site | None = None) -> None:
        if site := site or self.rolling:
            self.survey.peeled[site] += 1
            raise Again

    def _assume(self, expr: Expr) -> None:
        condition = self._in_own_symbols(expr)
        reason = f"what {self.place()} needs of a size or a value does not hold"
        parts = [part for part in sympy.And.make_args(condition) if not self._implied(part)]
        self.add(Check(sympy.And(*parts), reason, assumed=condition))

    def _ask(self, expr: Expr) -> Any:
        expr = self._in_own_symbols(expr)
        if self.in_op and not numbers.follows_data(expr):
            # The exporter asks the op the same, and keeps its answer as a guard.
            return numbers.exact(expr, self._sizes_on_path())
        if not self.in_op:
            self.on_question()
        if not isinstance(expr, sympy.Expr):
            return self._decide(expr)
        low, high = numbers.ends_of(expr, self.survey.ends)
        is_open = low == -oo or high == oo or high - low > 1 << 30
        many = high - low > MOST_CASES and not (is_open and numbers.follows_data(expr))
        if self.in_op or not expr.is_integer or many:
            raise CannotFollow("Python needs a number itself, which the data or a size decides")
        first = max(low, 0) if is_open else low
        for value in range(int(first), int(first) + MOST_CASES + 1):
            if self._decide(sympy.Eq(expr, value)):
                return value
        raise Refused(f"the number at {self.place()} is outside {first} to {first + MOST_CASES}")

    def _sizes_on_path(self) -> dict[sympy.Symbol, int]:
        facts = {q: one[0] for q, one in self._answers.items() if not numbers.follows_data(q)}
        near = itertools.chain.from_iterable(self.survey.sizes_near(symbols_in(list(facts))))
        for sizes in itertools.chain([self.survey.example], near):
            if all(numbers.exact(fact, sizes) == answer for fact, answer in facts.items()):
                return sizes
        return self.survey.example

    def _decide(self, condition: Expr) -> bool:
        if (known := self._implied(condition)) is not None:
            return known
        self.give_up_rolling()
        stack = frames.model_frames()
        sites = tuple(map(frames.site_of, stack))
        earlier = self._asked.setdefault(sites, [])
        if len(earlier) == (ENDLESS_LOOP if sites in self.survey.endless else LONGEST_LOOP):
            if not numbers.follows_data(condition):
                raise CannotFollow(no_maximum(condition, self.place(), LONGEST_LOOP - 1))
            if sites in self.survey.endless:
                raise Refused(
                    f"the loop at {self.place()} does not end within {ENDLESS_LOOP} turns"
                )
            self.survey.endless.add(sites)
            raise Again
        # To keep to the last answer leads through all the turns of a loop.
        answer = (*self._given[len(self.path) :], *earlier[-1:], True)[0]
        earlier.append(answer)
        self._go_on(condition, answer)
        self._learn(condition, answer)
        return answer

    def pause(self) -> None:
        """Lets paths be joined here, before they come to differ in a size."""
        if self.path:
            self._go_on(sympy.true, True)

    def _go_on(self, condition: Expr, answer: bool) -> None:
        stack = frames.model_frames()
        calls = [self._calls.setdefault(id(one), (len(self._calls), one))[0] for one in stack]
        owners: list[Any] = []

        def peek(value: Any) -> Any:
            owners.extend([self.owner(value)] if isinstance(value, torch.Tensor) else [])
            return self.peek(value)

        state = [frames.state_of(frame, peek) for frame in stack]
        state.append(frames.outline(self.survey.attributes.changed(), peek))
        first = {owner: at for at, owner in enumerate(owners)}
        sharing = [owner if isinstance(owner, str) else first[owner] for owner in owners]
        sites = tuple(map(frames.site_of, stack))
        self.end_stretch(Question(condition, self.place(), calls, sites, state, sharing))
        self.path = (*self.path, answer)
        self._start_stretch()

    def _implied(self, condition: Expr) -> bool | None:
        if not condition.free_symbols:
            return bool(condition)
        if condition in self._answers:
            answer, fact = self._answers[condition]
            self.rely_on([fact])
            return answer
        if (parts := numbers.as_range(condition)) is None:
            return None
        total, low, high, inside = parts
        least, most, facts = self._range_of(total)
        if (low <= least and most <= high) or most < low or high < least:
            self.rely_on(facts)
            return bool(low <= least and most <= high) == inside
        if condition.rel_op not in ("==", "!="):
            is_strict = condition.rel_op in ("<", ">")
            a, b = (condition.gts, condition.lts) if is_strict else (condition.lts, condition.gts)
            if numbers.at_most(a, b, self.survey.ends):
                return not is_strict
        return None

    def _range_of(self, total: Expr) -> tuple[Expr, Expr, tuple[Var, ...]]:
        return self._narrowed.get(total) or (*numbers.ends_of(total, self.survey.ends), ())

    def _learn(self, condition: Expr, answer: bool) -> None:
        self._answers[condition] = (answer, self.fact)
        if (parts := numbers.as_range(condition)) is None:
            return
        total, low, high, inside = parts
        least, most, facts = self._range_of(total)
        least, most = numbers.narrowed((least, most), low, high, inside=inside == answer)
        self._narrowed[total] = (least, most, (*facts, self.fact))
