"""The values that leave the tensors for Python while a model is traced."""

import collections
import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from torch_conformance.contracts.flattening import leaves
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.core.torch_private import TracerWarning, set_tracer, traced_value, tracer
from torch_conformance.graph import sites
from torch_conformance.graph.tracing.origins import Origins
from torch_conformance.tensors.reference.watched import watched

#: By the name of a tensor's method, the op that stands for it in a blocker.
_READS = {
    **dict.fromkeys(("item", "__int__", "__float__", "__index__", "__complex__"), "aten.item"),
    **dict.fromkeys(("numpy", "__array__"), "python.numpy"),
    **dict.fromkeys(("__bool__", "is_nonzero"), "aten.is_nonzero"),
    **{name: f"aten.{name}" for name in ("equal", "allclose")},
    **{name: f"python.{name.strip('_')}" for name in ("tolist", "__contains__")},
}
#: They return a tensor, which the tracer may take for a constant.
_COPIES = {"data", "tensor", "as_tensor", "asarray", "new_tensor"}
#: A trace has a fixed number of their results. Each has the position of its argument `dim`.
_SPLITS = {"unbind": 1, "split": 2, "chunk": 2}
_COMPARISONS = {"gt", "ge", "lt", "le", "eq", "ne"}
_HARMLESS = ("_assert", "_check", "__format__", "__repr__")
#: A line of Python, the op by which it reads, and how often it has done so before.
Key: TypeAlias = tuple[str | None, str, int]


@dataclass
class Read:
    blocker: Blocker
    value: Any
    #: The tracer's own record of each tensor that was read, and of a tensor that came of it.
    operands: Sequence[Any]
    copy: Any = None
    #: Where a tensor is split, and no value is read: the size that decides the number of parts.
    size: int | None = None
    #: For a comparison of two numbers, their difference.
    margin: float | None = None
    #: The numbers in the code that reads it.
    constants: Sequence[float] = ()
    #: False where no other value can be put in its place.
    replaceable: bool = True
    #: Whether it depends on the inputs at all, and whether on their values.
    inputs: bool = False
    data: bool = False


@dataclass
class Trace:
    reads: dict[Key, Read] = field(default_factory=dict)
    #: Equal for two traces that compute their outputs alike. None if the model raised.
    digest: int | None = None
    #: Whether it was an op that raised, as it would in the file too.
    op_raised: bool = False
    changes_state: bool = False


class Reader(TorchFunctionMode):
    """Notes what Python reads under the tracer, and hands out the values in `instead`."""

    def __init__(self, root: torch.nn.Module, instead: Mapping[Key, Any]) -> None:
        super().__init__()
        self.trace = Trace()
        self._paths, self._instead = sites.module_paths(root), instead
        self._counts: collections.Counter[tuple[str | None, str]] = collections.Counter()
        self._margins: dict[int, float] = {}

    def finish(self, inputs: Sequence[Any], outputs: Sequence[Tensor]) -> None:
        """Call it before the tracer stops. `inputs` are its records, from before the call."""
        results = [traced_value(one) for one in outputs]
        graph = tracer().graph()
        with _paused():
            origins = Origins(graph, inputs)
        self.trace.digest = hash(tuple(origins[one].digest for one in results))
        for read in self.trace.reads.values():
            given = [origins[one] for one in read.operands]
            if read.copy is None or not origins[read.copy].inputs:
                read.inputs = any(one.inputs for one in given)
                read.data = any(
                    one.data if read.size is None else read.size in one.loose for one in given
                )

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        try:
            return self._call(func, name, args, kwargs or {})
        except Exception:
            self.trace.op_raised = not name.startswith(_HARMLESS)
            raise

    def _call(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        operands = [leaf for _, leaf in leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if self._instead and name.startswith("_assert"):
            # On a path that the example does not take, its data need not meet the assertion.
            return None
        if not operands or not tracer() or name.startswith(_HARMLESS):
            return func(*args, **kwargs)
        if name in _READS:
            result = self._read(_READS[name], func(*args, **kwargs), operands)
            if name != "item" or type(result) not in (int, float):
                return result
            return watched(result, lambda truth: self._read("python.compare", truth, operands))
        if name in _COPIES:
            result, given = (
                func(*args, **kwargs),
                operands[1:] if name == "new_tensor" else operands,
            )
            return self._read(f"python.{name}", result, given, copy=traced_value(result))
        numbers = [one for one in operands if one.dim() == 0]
        with (
            warnings.catch_warnings(record=True) if numbers else contextlib.nullcontext() as warned
        ):
            if numbers:
                warnings.simplefilter("always", TracerWarning)
            result = func(*args, **kwargs)
        if any(one.category is TracerWarning for one in warned or ()):
            # The op has taken a tensor for a plain number, as for `eps` or `scale`.
            self._read("aten.item", [_plain(one) for one in numbers], numbers, replaceable=False)
        if name in _SPLITS and not any(isinstance(one, list | tuple) for one in args[1:2]):
            axis = kwargs.get("dim", (*args[_SPLITS[name] :], 0)[0])
            size = int(_plain_shape(operands[0])[axis])
            self._read(
                f"aten.{name}", f"{len(result)} parts", operands[:1], size, replaceable=False
            )
        if name.strip("_") in _COMPARISONS and isinstance(result, Tensor) and result.dim() == 0:
            left, right = map(_plain, args[:2]) if len(args) > 1 else (None, None)
            if isinstance(left, int | float) and isinstance(right, int | float):
                self._margins[traced_value(result).unique()] = left - right
        return result

    def _read(
        self, op: str, value: Any, operands: list[Tensor], size: int | None = None, **more: Any
    ) -> Any:
        stack = sites.live_stack()
        with _paused():
            blocker = Blocker(
                op=op, kind=kinds.BAKED_IN, arguments=[*map(sites.type_text, operands)]
            )
        sites.place_on(blocker, stack, self._paths)
        key = (blocker.source, op, self._counts[blocker.source, op])
        self._counts[blocker.source, op] += 1
        own = [frame for frame, line in stack if f"{frame.f_code.co_filename}:{line}" == key[0]]
        constants = [x for frame in own for x in frame.f_code.co_consts if type(x) in (int, float)]
        records = [traced_value(one) for one in operands]
        margin = self._margins.get(records[0].unique()) if records else None
        self.trace.reads[key] = Read(
            blocker, _plain(value), records, size=size, margin=margin, constants=constants, **more
        )
        if key not in self._instead:
            return value
        with _paused():
            return _like(self._instead[key], value)


@contextlib.contextmanager
def _paused() -> Iterator[None]:
    state = tracer()
    set_tracer(None)
    try:
        yield
    finally:
        set_tracer(state)


def _plain(value: Any) -> Any:
    """As Python's own numbers and lists."""
    with _paused():
        return value.tolist() if hasattr(value, "tolist") else value


def _plain_shape(tensor: Tensor) -> torch.Size:
    with _paused():
        return tensor.shape


def _like(plain: Any, value: Any) -> Any:
    if isinstance(value, Tensor):
        return torch.tensor(plain, device=value.device).to(value.dtype).reshape(value.shape)
    if hasattr(value, "astype"):
        return torch.tensor(plain).numpy().astype(value.dtype).reshape(value.shape)
    return plain
