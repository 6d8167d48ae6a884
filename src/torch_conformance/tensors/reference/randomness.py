"""The ops that make a model's result random."""

import sys
import traceback
from dataclasses import dataclass
from typing import Any

from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import all_same
from torch_conformance.tensors.reference.eager import Eager, fresh
from torch_conformance.tensors.reference.observation import may_be_random


@dataclass(frozen=True)
class Draw:
    """An op that draws random numbers."""

    op: str
    module: str
    #: File and line, outermost first.
    frames: tuple[tuple[str, int], ...]


def random_draws(eager: Eager, call: Call) -> list[Draw]:
    """Empty where other random numbers give the same outputs, as with a layer drop in eval mode."""
    if not eager.observation or not eager.observation.draws:
        return []
    paths = {id(module): path for path, module in eager.module.named_modules()}
    sizes: dict[Draw, int] = {}

    def draw_twice(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not may_be_random(op):
            return op(*args, **kwargs)
        first = fresh(tensors_in(op(*args, **kwargs)))
        second = op(*args, **kwargs)
        if not all_same(first, tensors_in(second)):
            stack = list(traceback.walk_stack(sys._getframe()))
            inside = [
                at for at, one in enumerate(stack) if id(one[0].f_locals.get("self")) in paths
            ]
            stack = stack[: max(inside, default=0) + 1]
            module = paths[id(stack[inside[0]][0].f_locals["self"])] if inside else ""
            frames = tuple((frame.f_code.co_filename, line) for frame, line in reversed(stack))
            sizes[Draw(str(op.overloadpacket), module, frames)] = first[0].numel()
        return second

    [other] = eager.replay([call], draw_twice)
    if all_same(tensors_in(other.expected), tensors_in(call.expected)):
        return []
    return sorted(sizes, key=lambda draw: -sizes[draw])
