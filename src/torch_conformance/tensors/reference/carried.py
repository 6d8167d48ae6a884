"""The state that one call leaves for the next to read, whether or not any output shows it yet."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import all_same
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.flow import Flow
from torch_conformance.tensors.reference.places import Place, place_of
from torch_conformance.tensors.reference.state import Snapshot
from torch_conformance.tensors.reference.watched import watched

_INPUT = object()
#: A counter is tried this much later in its life.
LATER = 1 << 24


@dataclass(frozen=True)
class Carried:
    """A piece of state on which a later output depends."""

    name: str
    #: The op that writes it or, for a Python value, the line that reads it.
    place: Place
    is_tensor: bool = True
    #: Whether it is a registered buffer that is written in place, which a graph can record.
    in_buffer: bool = False


def carried_state(eager: Eager, calls: Sequence[Call]) -> list[Carried]:
    """It looks at a call after all of `calls`, by when any cache has been filled."""
    if not eager.touched or eager.observation is None:
        return []
    with contextlib.suppress(Exception), eager.restoring():
        list(eager.stream(calls))
        return [*_tensors(eager, calls[0]), *_python_values(eager, calls[0])]
    # The model takes no further call, as when its cache is full. Then its state has shown.
    return []


def _tensors(eager: Eager, call: Call) -> Iterator[Carried]:
    before, flow = Snapshot(eager.module), Flow(eager.module)
    for name, tensor in before.tensors():
        flow.mark(tensor, name)
    outputs = eager.followed(call, flow, lambda tensor, at: flow.mark(tensor, _INPUT))
    needed = flow.of(*outputs) | flow.read
    changed = {name for name, _ in before.changes()}
    earlier = {id(tensor) for _, tensor in before.tensors()}
    buffers = {id(buffer) for buffer in eager.module.buffers()} & earlier
    held = dict(Snapshot(eager.module).tensors())
    # State that is only passed on to other state, which is read, counts too.
    while more := flow.of(*(one for name, one in held.items() if name in needed)) - needed:
        needed |= more
    for name, tensor in held.items():
        if name in needed and (name in changed or _INPUT in flow.of(tensor)):
            place = flow.writer(tensor) or Place("python.setattr", name.rpartition(".")[0], ())
            place = place if id(tensor) in earlier else replace(place, op="python.setattr")
            yield Carried(name, place, in_buffer=id(tensor) in buffers)
    before.restore()


def _python_values(eager: Eager, call: Call) -> Iterator[Carried]:
    before = Snapshot(eager.module)
    plain = eager.call(call).results()
    changed = {name for name, _ in before.changes()}
    before.restore()
    reads: list[Place] = []

    def note(result: Any) -> Any:
        reads.append(place_of("python.getattr", eager.module))
        return result

    for name, table, key in before.attributes():
        value = table[key]
        if name not in changed or type(value) not in (int, float, list, deque, set):
            continue
        reads.clear()
        table[key] = watched(value + LATER if isinstance(value, int | float) else value, note)
        try:
            # An op takes a number without any of its methods, so then only the results tell.
            alike = all_same(eager.call(call).results(), plain)
        except Exception:
            alike = False
        if reads or not alike:
            unplaced = Place("python.setattr", name.rpartition(".")[0], ())
            yield Carried(name, reads[0] if reads else unplaced, is_tensor=False)
        before.restore()
