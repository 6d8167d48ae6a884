"""Numbers and lists that report when Python decides by them."""

from collections import deque
from collections.abc import Callable
from typing import Any

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_COMPUTES = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "neg", "abs")
_READS = ("lt", "le", "gt", "ge", "eq", "ne", "bool", "len", "iter", "getitem", "contains")


def watched(value: Any, on_read: Callable[[Any], Any]) -> Any:
    """A copy whose comparisons and lookups go through `on_read`, as do those of its sums."""
    kind = type(value)

    def method(name: str, reads: bool) -> Callable[..., Any]:
        def call(self: Any, *args: Any) -> Any:
            result = getattr(kind, name)(self, *args)
            if result is NotImplemented and kind is int and args and isinstance(args[0], float):
                result = getattr(float, name)(float(self), *args)
            if reads and result is not NotImplemented:
                return on_read(result)
            return watched(result, on_read) if type(result) in (int, float) else result

        return call

    names = {f"__{name}__": name in _READS for name in (*_COMPUTES, *_READS)}
    methods = {name: method(name, reads) for name, reads in names.items() if hasattr(kind, name)}
    subclass = type(kind.__name__, (kind,), {**methods, "__hash__": kind.__hash__})
    return subclass(value, value.maxlen) if kind is deque else subclass(value)
