"""Running a model along each of its paths, and putting them together as one program."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor, nn

from torch_conformance.contracts.flattening import numbers_as_tensors, tensors_in, with_tensors
from torch_conformance.contracts.joined_paths import Declared
from torch_conformance.core.messages import describe
from torch_conformance.graph import sites
from torch_conformance.recipes.internals import FakeTensor, without_values
from torch_conformance.recipes.python_code.flow import frames, joining, numbers
from torch_conformance.recipes.python_code.flow.joining import Results, Side
from torch_conformance.recipes.python_code.flow.lowering import lower
from torch_conformance.recipes.python_code.flow.program import (
    CannotFollow,
    Check,
    Item,
    Place,
    all_items,
    flat,
    made_by,
    pruned,
    read_by,
    symbols_in,
)
from torch_conformance.recipes.python_code.flow.python import following_numbers
from torch_conformance.recipes.python_code.flow.recorder import Recorder
from torch_conformance.recipes.python_code.flow.run import (
    Again,
    EagerError,
    Path,
    Question,
    Refused,
    Run,
    Survey,
)
from torch_conformance.recipes.python_code.known_values import held_tensors
from torch_conformance.tensors.reference.state import Snapshot

MOST_RUNS = 300
_NO_TENSORS = ("non-empty list", "non-empty TensorList", "at least one tensor")


def declared_shape(declared: Declared, at: int, tensor: Tensor) -> list[Any]:
    axes = declared.dynamic[at] if at < len(declared.dynamic) else {}
    return [
        numbers.dynamic_size(axes[dim]) if dim in axes else int(size)
        for dim, size in enumerate(tensor.shape)
    ]


@dataclass(frozen=True)
class Program:
    steps: Sequence[Item]
    results: Results
    survey: Survey

    def turning_sizes(self) -> list[dict[str, int]]:
        """On both sides of the first places at which a branch on a size goes the other way."""
        found = []
        ends = (stretch.end for stretch in self.survey.stretches.values())
        conditions = {end.condition: None for end in ends if isinstance(end, Question)}
        for condition in [
            one for one in conditions if symbols_in(one) and not numbers.follows_data(one)
        ][:8]:
            for row in self.survey.sizes_near(symbols_in(condition)):
                start = numbers.exact(condition, row[0])
                turns = (at for at, one in enumerate(row) if numbers.exact(condition, one) != start)
                if at := next(turns, 0):
                    found += [*row[at - 1 : at + 1], *row[2 * at + 1 : 2 * at + 2]]
        return [{numbers.dimension_of(key): size for key, size in one.items()} for one in found]


def record(
    module: nn.Module, forward: Callable[..., Any], call: Any, declared: Declared
) -> Program:
    """`call` holds the example's arguments and keywords."""
    return _Explorer(module, forward, call, declared).program()


class _Explorer:
    def __init__(
        self, module: nn.Module, forward: Callable[..., Any], call: Any, declared: Declared
    ) -> None:
        self._module, self._forward, self._call, self._declared = module, forward, call, declared
        example = {
            symbol: int(size)
            for at, tensor in enumerate(tensors_in(call))
            for symbol, size in zip(declared_shape(declared, at, tensor), tensor.shape, strict=True)
            if not isinstance(symbol, int)
        }
        self._ranges = {
            numbers.dynamic_size(name): (sympy.Integer(low), sympy.sympify(high or sympy.oo))
            for name, (low, high) in declared.ranges.items()
        }
        self._survey = Survey(
            sites.module_paths(module), frames.Attributes(module), example, dict(self._ranges)
        )
        self._held = held_tensors(module, parameters=True)
        self._before = Snapshot(module)
        self._runs = 0
        #: For each question whose sides were joined at a later one, the values that this hides.
        self._hidden: dict[Path, set[str]] = {}
        self._unjoinable: set[Path] = set()
        #: For each whose sides share memory in other ways, the path that goes on for both.
        self._shared: dict[Path, Path] = {}

    def program(self) -> Program:
        survey = self._survey
        while True:
            self._hidden.clear()
            self._shared.clear()
            try:
                side = self._side(())
                while isinstance(side.end, Question):
                    self._advance(side)
            except Again:
                survey.ends, self._runs = dict(self._ranges), 0
                for table in (survey.stretches, survey.holders, survey.sources, self._unjoinable):
                    table.clear()
                continue
            if isinstance(side.end, Refused):
                raise CannotFollow(f"no path returns: {side.end}")
            if written := {at for at, later in self._shared.items() if self._writes_after(later)}:
                self._unjoinable |= written
                continue
            results = list(side.end.values.values())
            leaked = (
                read_by(side.steps, results) - survey.sources.keys() - set(map(str, self._ranges))
            )
            if not leaked:
                return Program(pruned(side.steps, results), side.end, survey)
            hiding = [path for path, names in self._hidden.items() if names & leaked]
            if not hiding:
                raise CannotFollow("a value is used outside the loop that makes it")
            self._unjoinable.add(max(hiding, key=len))

    def _writes_after(self, stop: Path) -> bool:
        """Whether any path writes in place to a tensor from before this question."""
        return any(
            len(path) > len(stop) and path[: len(stop)] == stop and one.oldest_written <= len(stop)
            for path, one in self._survey.stretches.items()
        )

    def _side(self, path: Path) -> Side:
        if path not in self._survey.stretches:
            self._run(path)
        stretch = self._survey.stretches[path]
        return Side(path, stretch.end, list(stretch.steps))

    def _advance(self, side: Side) -> None:
        """Past the branch at which it stands, to the next question or to the end."""
        after = self._branch(side.path, side.end)
        side.steps += after.steps
        side.path, side.end = after.path, after.end

    def _branch(self, path: Path, fork: Question) -> Side:
        if fork.condition is sympy.true:
            return self._side((*path, True))
        sides = [self._side((*path, answer)) for answer in (True, False)]
        while True:
            for at, side in enumerate(sides):
                if isinstance(side.end, Refused):
                    other = sides[1 - at]
                    condition = fork.condition if at else sympy.Not(fork.condition, evaluate=False)
                    other.steps.insert(0, Check(condition, str(side.end)))
                    return other
            waiting = [side for side in sides if isinstance(side.end, Question)]
            if not waiting:
                return joining.at_end(self._survey, fork, path, sides)
            if len(waiting) == 2 and (joined := self._joined(path, fork, sides)):
                return joined
            self._advance(min(waiting, key=lambda side: _distance(fork, side.end)))

    def _joined(self, path: Path, fork: Question, sides: Sequence[Side]) -> Side | None:
        if path in self._unjoinable:
            return None
        if joined := joining.at_question(self._survey, fork, path, sides, self._side):
            if sides[0].end.sharing != sides[1].end.sharing:
                self._shared[path] = joined.path
            items = (item for side in sides for item in all_items(side.steps))
            self._hidden[path] = {var.name for item in items for var in made_by(item)}
        return joined

    def _run(self, answers: Path) -> None:
        self._runs += 1
        if self._runs > MOST_RUNS:
            place = self._survey.stretches[answers[:-1]].end.place
            raise CannotFollow(f"the model has over {MOST_RUNS} paths, as at {place}")
        run = Run(self._survey, answers)
        r = Recorder(run, {id(one): slot for slot, one in self._held.items()}, lower)
        try:
            with without_values(run.shapes):
                inputs = [self._input(r, *one) for one in enumerate(tensors_in(self._call))]
                with r, following_numbers(r):
                    outputs = frames.call_model(self._forward, *with_tensors(self._call, inputs))
                    run.give_up_rolling()
                    run.end_stretch(self._results(r, numbers_as_tensors(outputs)))
        except Refused as refusal:
            run.end_stretch(refusal)
        except (CannotFollow, Exception) as error:
            run.give_up_rolling()
            for site, _, _ in r.loops:
                run.give_up_rolling(site)
            place = _place_of(error)
            if not _is_models_own(error):
                reason = self._survey.first_obstacle or f"{_text(error)}, at {place}"
                if run.has_small_numbers and not self._survey.first_obstacle:
                    self._survey.first_obstacle = reason
                    raise Again from None
                raise CannotFollow(reason) from error
            run.end_stretch(Refused(f"the model raises an error at {place}"))
        finally:
            # A tensor without values cannot be compared with the one that it has replaced.
            for _, table, key in self._before.attributes():
                if key in table and any(isinstance(x, FakeTensor) for x in flat(table[key])):
                    table[key] = None
            self._before.restore()

    def _input(self, r: Recorder, at: int, example: Tensor) -> Tensor:
        shape = declared_shape(self._declared, at, example)
        sizes = [size if isinstance(size, int) else r.run.symbolic(size) for size in shape]
        tensor = torch.empty(sizes, dtype=example.dtype, device=example.device)
        r.add_source(tensor, f"input {at}", at, self._declared.values.get(at))
        return tensor

    def _results(self, r: Recorder, outputs: Any) -> Results:
        values: dict[int | str, Any] = dict(enumerate(map(r.operand, tensors_in(outputs))))
        for (part, name), before in self._held.items():
            now = getattr(part, name, None)
            if name in part._buffers and now is not before:
                if not isinstance(now, Tensor) or r.read(now).shape != r.read(before).shape:
                    raise Refused(f"the model gives its buffer {name} another shape")
                r.assign(before, now)
        for name, tensor in r.outside.items():
            if r.read(tensor).name != name:
                values[name] = r.operand(tensor)
        return Results(outputs, values, self._survey.attributes.left_for_later_calls())


def _distance(fork: Question, later: Question) -> tuple[Any, ...]:
    """Less for the question that Python reaches first. A wrong guess only costs a join."""
    shared = sum(a == b for a, b in zip(fork.calls, later.calls, strict=False))
    if not shared:
        return (0,)
    (code, start), (_, offset) = fork.sites[shared - 1], later.sites[shared - 1]
    loops = frames.loops_around(code, start) & frames.loops_around(code, offset)
    return -shared, -len(loops), offset <= start, [at for _, at in later.sites[shared - 1 :]]


def _text(error: BaseException) -> str:
    return str(error) if isinstance(error, CannotFollow) else describe(error)


def _place_of(error: BaseException) -> Place:
    stack = traceback.walk_tb(error.__traceback__)
    return Place(tuple((f.f_code.co_filename, line) for f, line in stack if frames.is_models(f)))


def _is_models_own(error: BaseException) -> bool:
    """Whether eager PyTorch raises it too, on the inputs that take this path."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or isinstance(error, CannotFollow | EagerError):
        return isinstance(error, EagerError)
    if frames.is_models(last.tb_frame):
        return isinstance(error, LookupError) or frames.is_raise(
            last.tb_frame.f_code, last.tb_lasti
        )
    is_check = last.tb_frame.f_code.co_name in ("_assert", "_check_with")
    is_direct = [frames.is_models(frame) for frame, _ in traceback.walk_tb(error.__traceback__)]
    return (is_check and any(is_direct[-5:])) or any(text in str(error) for text in _NO_TENSORS)
