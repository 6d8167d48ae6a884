"""Where in the model an eager call is."""

import sys
import traceback
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Place:
    op: str
    module: str
    #: File and line, outermost first.
    frames: tuple[tuple[str, int], ...]


def place_of(op: Any, root: torch.nn.Module) -> Place:
    """For the op that is being called, or for what Python is doing if `op` is a name."""
    stack = list(traceback.walk_stack(sys._getframe()))
    callers = [frame.f_locals.get("self") for frame, _ in stack]
    inside = [at for at, caller in enumerate(callers) if isinstance(caller, torch.nn.Module)]
    innermost = callers[inside[0]] if inside else root
    module = next((path for path, part in root.named_modules() if part is innermost), "")
    own = stack[: max(inside, default=0) + 1]
    frames = tuple((frame.f_code.co_filename, line) for frame, line in reversed(own))
    return Place(str(getattr(op, "overloadpacket", op)), module, frames)
