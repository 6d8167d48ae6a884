"""Arguments that keep state outside their tensors, such as a position in a Python int.

Every call is made from the first one's arguments with other tensors in them. So such state would
stand still in the file and in its reference alike, and the two would match.
"""

import copy
import logging
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy
import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.contracts.flattening import (
    PLAIN_VALUES,
    input_tensors,
    map_tensors,
    named_arguments,
    tensors_in,
)
from torch_conformance.core.errors import InvalidModel
from torch_conformance.tensors.comparison.tensors import all_same, same
from torch_conformance.tensors.reference.eager import Eager

logger = logging.getLogger(__name__)
_FIXED = (torch.Tensor, bool, int, float, *PLAIN_VALUES)
State = dict[str, Any]


def require_state_in_tensors(case: Case) -> None:
    """Calls the model as its user would: twice, with the same objects."""
    first = case.inputs[0]
    if all(isinstance(value, _FIXED) for value in (*first.args, *first.kwargs.values())):
        return
    try:
        eager = Eager(case.module, first)
        with eager.restoring(), torch.no_grad(), torch.random.fork_rng(devices=[]):
            lost = _lost_state(eager)
    except Exception:
        # If it is the model that fails, the reference will say so.
        logger.exception("The arguments could not be searched for state")
        return
    if lost:
        raise InvalidModel(
            f"a call changes {', '.join(lost[:3])} in its arguments, which no file could carry to "
            "the next call. Keep such state in a tensor, and update that in place or return it. "
            "If it is no state, have the model change a copy"
        )


def _lost_state(eager: Eager) -> list[str]:
    module = eager.module
    args, kwargs = copy.deepcopy(
        map_tensors(torch.Tensor.detach, (eager.template.args, eager.template.kwargs))
    )
    live = Inputs(*args, **kwargs)
    inputs, start = input_tensors(live), _state(module, live)
    outputs = module(*args, **kwargs)
    once = _state(module, live)
    changed = _changed(start, once, _carried(start, once, inputs, outputs))
    if not changed:
        return []
    eager.snapshot.restore()
    torch.manual_seed(0)
    tensors = [tensor.clone() for tensor in input_tensors(live)]
    try:
        again = tensors_in(module(*args, **kwargs))
    except Exception:
        # It has used its arguments up, as with `pop`. That is no state, but a count is.
        return [
            name for name in changed if name in once and type(start.get(name, (0, ""))[1]) is int
        ]
    twice = _state(module, live)
    if unsettled := _changed(once, twice, _carried(start, twice, inputs, again) & once.keys()):
        return unsettled
    # What only the first call changes, such as a flag, is harmless if no output depends on it.
    if len(tensors) != len(input_tensors(eager.template)):
        return []
    again = [tensor.clone() for tensor in again]
    eager.snapshot.restore()
    torch.manual_seed(0)
    return [] if all_same(again, tensors_in(eager.once(tensors))) else changed


def _state(module: torch.nn.Module, inputs: Inputs) -> State:
    """By its place, each value that the arguments hold, and a copy of it."""
    seen: set[int] = set()
    arguments = named_arguments(module, inputs)
    found = (pair for name, value in arguments for pair in _held(name, value, seen))
    return {name: (value, _copied(value)) for name, value in found}


def _copied(value: Any) -> Any:
    if isinstance(value, numpy.ndarray):
        return value.tobytes()
    return value.clone() if isinstance(value, torch.Tensor) else value


def _held(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (*_FIXED, numpy.ndarray, numpy.generic)):
        yield name, value
    elif id(value) not in seen and not isinstance(value, type):
        seen.add(id(value))
        if isinstance(value, list | tuple | deque | set):
            items: Any = enumerate(value)
        else:
            slots = {n: getattr(value, n, None) for n in getattr(value, "__slots__", ())}
            items = (
                value if isinstance(value, Mapping) else getattr(value, "__dict__", slots)
            ).items()
        for key, item in items:
            yield from _held(f"{name}.{key}", item, seen)


def _carried(start: State, now: State, inputs: list[torch.Tensor], outputs: Any) -> set[str]:
    """The places that hold an output, or still an input, whose writes the verdict follows."""
    given, returned = ({*map(id, tensors)} for tensors in (inputs, tensors_in(outputs)))
    stay = {name for name, (value, _) in start.items() if id(value) in given}
    return {
        name
        for name, (value, _) in now.items()
        if id(value) in returned or (name in stay and value is start[name][0])
    }


def _changed(before: State, after: State, carried: set[str]) -> list[str]:
    def differs(name: str) -> bool:
        if name not in before or name not in after:
            return True
        old, new = before[name][1], after[name][1]
        if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
            return not same(old, new)
        return repr(old) != repr(new)

    return [name for name in before | after if name not in carried and differs(name)]
