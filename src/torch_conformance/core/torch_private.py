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
    "op_databases",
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


def op_databases() -> tuple[list[Any], list[Any], type]:
    """OpInfo's entries, those of the modules, and the class of a binary op's entry."""
    from torch.testing._internal import common_methods_invocations as ops
    from torch.testing._internal.common_modules import module_db

    # The import freezes torch's global flags, which exporters and backends set.
    torch.backends.flags_frozen.__globals__["__allow_nonbracketed_mutation_flag"] = True
    # Ops that may be random are wrapped in a call that sets the seed, which no exporter takes.
    vars(ops)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(*args, **kwargs)
    return ops.op_db, module_db, vars(ops)["BinaryUfuncInfo"]
