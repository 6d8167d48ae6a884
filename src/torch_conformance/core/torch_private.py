"""The private names of torch that the engine uses. Only a worker may import this module."""

import sys

from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._python_dispatch import _disable_current_modes as without_modes

__all__ = [
    "DispatchMode",
    "HigherOrderOperator",
    "OpOverload",
    "OpOverloadPacket",
    "pytree",
    "without_modes",
]


class DispatchMode(TorchDispatchMode):
    """Sees each op of an eager call, and `torch.cond` and the like as one op each."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Shielding a mode from dynamo imports it, which takes seconds.
        return "torch._dynamo" in sys.modules
