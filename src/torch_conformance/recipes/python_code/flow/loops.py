"""A `for` loop whose length is not fixed, recorded as one turn that stands for all of them."""

from collections.abc import Iterator
from dataclasses import replace
from types import FrameType
from typing import Any

import sympy
import torch

from torch_conformance.recipes.python_code.flow import frames
from torch_conformance.recipes.python_code.flow.lists import may_be_rolled
from torch_conformance.recipes.python_code.flow.matching import Match
from torch_conformance.recipes.python_code.flow.program import (
    Item,
    Loop,
    Var,
    flat,
    made_by,
    symbols_in,
)
from torch_conformance.recipes.python_code.flow.recorder import Recorder

#: The first turn often differs from the others, so the second attempt runs it by itself.
_ATTEMPTS = 2
#: Among the names of variables, it stands for the modules' attributes.
_MODULES = ""


def turns(r: Recorder, count: Any, *, may_roll: bool = True) -> Iterator[Any]:
    """As `range`. A loop whose turns are not alike gets a path for each length instead."""
    run, frame = r.run, frames.model_frames()[-1]
    site = frames.site_of(frame)
    run.give_up_rolling()
    turn = 0
    while turn < count:
        if may_roll and turn == run.survey.peeled[site] < _ATTEMPTS:
            yield from _rolled(r, frame, turn, count - turn)
            return
        yield turn
        turn += 1


def _rolled(r: Recorder, frame: FrameType, start: int, count: Any) -> Iterator[Any]:
    run, site, device = r.run, frames.site_of(frame), torch.device("cpu")
    count = count if run.ends(count)[0] >= 1 else torch.sym_max(count, 1)
    ends = (sympy.Integer(start), run.expr(start + count - 1))
    recorded: list[tuple[Var, list[Item], Any]] = []
    run.rolling, memo = site, dict(r.memo)
    for _ in range(2):
        index, at = run.new_var(torch.int64, (), device), len(run.stretch.steps)
        yield run.number(index, ends)
        body = run.stretch.steps[at:]
        del run.stretch.steps[at:]
        r.memo = dict(memo)
        r.forget([var.name for item in body for var in made_by(item)])
        state = frames.state_of(frame, run.peek)
        state[_MODULES] = frames.outline(run.survey.attributes.changed(), run.peek)
        recorded.append((index, body, state))
    (first_index, first, first_state), (index, body, state) = recorded
    match = Match(run.survey.holders)
    if not match.steps(first, body) or _plain(first_state) != _plain(state):
        run.give_up_rolling()
    grown = {name for name in state if _lengths(state[name]) != _lengths(first_state[name])}
    is_hidden = any(isinstance(one, frames.Iterating) for one in flat(list(state.values())))
    if _MODULES in grown or is_hidden or not may_be_rolled(frame, grown):
        run.give_up_rolling()
    ours, theirs = ([var for item in steps for var in made_by(item)] for steps in (first, body))
    becomes = {a.name: b for a, b in zip([first_index, *ours], [index, *theirs], strict=True)}
    carried: dict[str, tuple[Var, Var, Var]] = {}
    for before, now in match.pairs:
        if now.name in becomes and before.name not in becomes and now.name != first_index.name:
            known = carried.setdefault(now.name, (now, before, becomes[now.name]))
            fits = known[1].name == before.name and before.shape == known[2].shape
        else:
            fits = becomes.get(before.name, before).name == now.name
        if not fits:
            run.give_up_rolling()
    run.rolling = None
    run.add(Loop(index, start, run.expr(count), body, list(carried.values()), run.place()))
    # A value whose size changes from turn to turn has no place outside the loop.
    varying = [var for var in theirs if index.name in map(str, symbols_in(var))]
    r.loops.append((site, count, becomes | {var.name: replace(var, name="") for var in varying}))


def _lengths(value: Any) -> Any:
    return [_lengths(one) for one in value] if isinstance(value, list) else None


def _plain(state: dict[str, Any]) -> dict[str, Any]:
    """What Python itself holds, such as a counter. A list of tensors may grow."""
    return {
        name: [x for x in flat(value) if isinstance(x, int | float | str)]
        for name, value in state.items()
    }
