"""The table of our own kernels: for MIL ops whose value inference is missing, partial or slow.

A kernel has its op's name and takes the op's inputs by keyword, so that an input that a later
opset adds is an error and is never ignored. It raises NotImplementedError where the op's
documentation leaves the result open.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., Any]] = {}


class InvalidOperands(Exception):
    """The op's documentation forbids these operands, so the program is at fault."""


def kernel(function: _Kernel) -> _Kernel:
    KERNELS[function.__name__] = function
    return function
