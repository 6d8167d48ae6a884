"""The private names of torch that the engine uses. Only a worker may import this module."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.jit._trace import TracerWarning
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._python_dispatch import _disable_current_modes as without_modes

__all__ = [
    "DispatchMode",
    "HigherOrderOperator",
    "OpOverload",
    "OpOverloadPacket",
    "TracerWarning",
    "pytree",
    "set_tracer",
    "traced_value",
    "tracer",
    "without_modes",
]

#: TorchScript's tracer while it records, or None; and its record of a tensor.
tracer: Callable[[], Any] = torch._C._get_tracing_state
set_tracer: Callable[[Any], None] = vars(torch._C)["_set_tracing_state"]
traced_value: Callable[[torch.Tensor], Any] = vars(torch._C)["_get_value_trace"]


class DispatchMode(TorchDispatchMode):
    """Sees each op of an eager call, and `torch.cond` and the like as one op each."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Shielding a mode from dynamo imports it, which takes seconds.
        return "torch._dynamo" in sys.modules
