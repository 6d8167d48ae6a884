"""Where the model's Python stands, and what it holds there."""

import dis
import functools
import inspect
import operator
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeAlias

import sympy
import torch

from torch_conformance.graph.torch_hooks import TORCH_FOLDER
from torch_conformance.recipes.python_code.flow.program import Place

#: An instruction.
Site: TypeAlias = tuple[CodeType, int]
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_LAYERS = f"{TORCH_FOLDER}nn{os.sep}modules{os.sep}"
_NOT_THE_MODEL = (
    TORCH_FOLDER,
    f"{Path(__file__).parents[3]}{os.sep}",
    f"{Path(sympy.__file__).parent}{os.sep}",
)
_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
#: How many objects deep a variable's value is looked at.
_DEPTH = 6
_CONTAINERS = (list, dict, set, deque)


def running() -> Iterator[FrameType]:
    """From the innermost frame out to the model's own call."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not call_model.__code__:
        yield frame
        frame = frame.f_back


def call_model(forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return forward(*args, **kwargs)


def is_models(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_layer = file.startswith(_LAYERS) and file != f"{_LAYERS}module.py"
    return is_layer or not file.startswith(_NOT_THE_MODEL)


def model_frames() -> list[FrameType]:
    """Outermost first."""
    return [frame for frame in running() if is_models(frame)][::-1]


def site_of(frame: FrameType) -> Site:
    return frame.f_code, frame.f_lasti


def place_in(paths: Mapping[int, str]) -> Place:
    """`paths` has the path of each module, by its id."""
    frames, modules = [], []
    for frame in running():
        code = frame.f_code
        if code.co_name == "_call_impl":
            if (path := paths.get(id(module := frame.f_locals["self"]))) is not None:
                modules.append((path, type(module)))
        elif not code.co_filename.startswith(_NOT_THE_MODEL):
            frames.append((code.co_filename, frame.f_lineno))
    return Place(tuple(frames[::-1]), tuple(modules[::-1]))


@functools.cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


def instruction_at(code: CodeType, offset: int) -> int:
    return max(at for at, one in enumerate(_instructions(code)) if one.offset <= offset)


def is_raise(code: CodeType, offset: int) -> bool:
    return _instructions(code)[instruction_at(code, offset)].opname == "RAISE_VARARGS"


@functools.cache
def loops_around(code: CodeType, offset: int) -> frozenset[int]:
    """The offsets at which they start."""
    jumps = (one for one in _instructions(code) if "BACKWARD" in one.opname)
    return frozenset(one.argval for one in jumps if one.argval <= offset <= one.offset)


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    """Python 3.13 loads and stores two variables at once."""
    value = instruction.argval
    return value if isinstance(value, tuple) else (value,)


@functools.cache
def live_names(code: CodeType, offset: int) -> frozenset[str]:
    """The variables that may still be read, and those that tell the turns of a loop apart."""
    listed = _instructions(code)
    at_offset = {one.offset: at for at, one in enumerate(listed)}

    def is_read(name: str) -> bool:
        waiting, seen = [instruction_at(code, offset)], set()
        while waiting:
            if (at := waiting.pop()) in seen or at == len(listed):
                continue
            seen.add(at)
            one = listed[at]
            if "FAST" in one.opname and name in _names(one):
                if "LOAD" in one.opname:
                    return True
                continue
            if one.opcode in dis.hasjrel:
                waiting.append(at_offset[one.argval])
            if one.opname not in _ENDS + _ALWAYS_JUMPS:
                waiting.append(at + 1)
        return False

    names = {*filter(is_read, code.co_varnames), *code.co_cellvars, *code.co_freevars}
    for at, one in enumerate(listed):
        if one.opname == "FOR_ITER" and one.offset <= offset < one.argval:
            for target in listed[at + 1 :]:
                if not target.opname.startswith(("STORE_FAST", "UNPACK_SEQUENCE")):
                    break
                names |= {*_names(target)} & {*code.co_varnames}
    return frozenset(names)


def state_of(frame: FrameType, symbolic: Callable[[Any], Any]) -> dict[str, Any]:
    """Its live variables, in outline."""
    # A comprehension's iterator is called `.0`, and its variables say how far it has got.
    live = live_names(*site_of(frame)) - {".0"}
    values = {name: one for name, one in frame.f_locals.items() if name in live}
    for one in _instructions(frame.f_code):
        if one.opname == "STORE_GLOBAL":
            values[f"global {one.argval}"] = frame.f_globals.get(one.argval)
    return {name: outline(one, symbolic) for name, one in values.items()}


def outline(value: Any, symbolic: Callable[[Any], Any], depth: int = _DEPTH) -> Any:
    """As nested lists, with `symbolic` applied to tensors and to the numbers read from them."""
    if isinstance(value, (torch.Tensor, *SYMBOLIC)):
        return symbolic(value)
    if isinstance(value, int | float | str | bytes | range | torch.dtype | torch.device | None):
        return value
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if callable(value):
        # A bound method, or a function that `forward` defines, is made anew in each run.
        parts = [getattr(value, "__code__", value), getattr(value, "__self__", None)]
        return [*map(Opaque, parts), outline(getattr(value, "__defaults__", None), symbolic, depth)]
    if depth and isinstance(value, list | tuple | deque):
        return [outline(one, symbolic, depth - 1) for one in value]
    table = value if isinstance(value, Mapping) else getattr(value, "__dict__", None)
    if depth and table is not None:
        return [[key, outline(one, symbolic, depth - 1)] for key, one in table.items()]
    # What cannot be looked into is equal to nothing, unless it is the same object.
    if not hasattr(value, "__next__"):
        return Opaque(value)
    left = operator.length_hint(value, -1)
    return Iterating(value) if left < 0 else [type(value), left]


class Attributes:
    """Those of a model's modules that a call may have changed."""

    def __init__(self, root: torch.nn.Module) -> None:
        self._tables = [(vars(part), dict(vars(part))) for part in root.modules()]
        self._kinds = [type(part) for part in root.modules()]
        self._items = {
            id(value): _items(value)
            for _, before in self._tables
            for value in before.values()
            if isinstance(value, _CONTAINERS)
        }
        self._torchs = vars(torch.nn.Module()).keys() - {"_buffers"}

    def changed(self) -> list[Any]:
        return [
            (at, name, value)
            for at, (table, before) in enumerate(self._tables)
            for name, value in table.items()
            if name not in self._torchs
            and (value is not before.get(name) or (isinstance(value, _CONTAINERS) and value))
        ]

    def left_for_later_calls(self) -> frozenset[str]:
        """The names of those that differ now, and that their module's own code reads."""
        return frozenset(
            name
            for at, name, value in self.changed()
            if name != "_buffers" and name in _read_by(self._kinds[at])
            if value is not self._tables[at][1].get(name) or _items(value) != self._items[id(value)]
        )


def _items(container: Any) -> list[Any]:
    return list(map(Opaque, container.values() if isinstance(container, dict) else container))


@functools.cache
def _read_by(kind: type) -> frozenset[Any]:
    """A name may also be a text that is given to `getattr`."""
    members = (
        inspect.unwrap(one) for base in kind.__mro__ for one in vars(base).values() if callable(one)
    )
    codes = [one.__code__ for one in members if hasattr(one, "__code__")]
    listed = (
        one
        for code in codes
        if not code.co_filename.startswith(TORCH_FOLDER)
        for one in _instructions(code)
    )
    return frozenset(
        one.argval for one in listed if one.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST")
    )


class Opaque:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


class Iterating(Opaque):
    """An iterator that does not say how far it has got."""
