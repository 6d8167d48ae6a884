"""Values that leave the tensors while a model is traced, and that the trace keeps as constants.

The model is traced on the example and on another call, and what Python reads from tensors is
noted. A line that reads something else is to blame if the example's values there spoil that call.
"""

import copy
import inspect
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy
import torch
from torch import nn
from torch.jit._trace import TracerWarning
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.probes.failed_cell import FailedCell, Results
from torch_conformance.diagnosis.probes.watching import watch_export
from torch_conformance.execution.outcome import Stages
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of

#: How many calls are looked at, and how many lines in each. Each costs a run of the model.
MAX_CALLS = 4
MAX_LINES = 20
#: By the name of a tensor's method, the op that stands for it in a blocker.
_OPS = {
    **dict.fromkeys(("item", "__int__", "__float__", "__index__", "__complex__"), "aten.item"),
    **dict.fromkeys(("numpy", "__array__"), "python.numpy"),
    "__bool__": "aten.is_nonzero",
    "__len__": "python.len",
    **{name: f"python.{name}" for name in ("data", "tensor", "as_tensor")},
}
#: A line of Python, and the op by which it reads.
Site = tuple[str | None, str]


def baked_in(failed: FailedCell) -> list[Blocker]:
    """Nothing for an exporter that builds on torch.export, or if the example itself fails."""
    if failed.program is not None or not failed.failure.failed_call:
        return []
    later = dict.fromkeys([failed.failure.failed_call, *range(1, len(failed.reference.calls))])

    def search(job: Job, stages: Stages) -> list[Blocker]:
        example = _Reader(failed.subject.module)
        watch_export(failed, job, example)
        found: dict[Site, Blocker] = {}
        for position in list(later)[:MAX_CALLS] if example.reads else ():
            for blocker in _spoiling(position, example.reads, failed, job):
                found.setdefault((blocker.source, blocker.op), blocker)
        return list(found.values())

    return failed.prober.value_of(search) or []


@dataclass
class _Reads:
    """What one site read, each time that it ran."""

    blocker: Blocker
    values: list[Any] = field(default_factory=list)
    #: The `for` over a tensor whose items it reads.
    loop: Blocker | None = None


def _spoiling(
    position: int, traced: Mapping[Site, _Reads], failed: FailedCell, job: Job
) -> Iterator[Blocker]:
    call, module = failed.reference.calls[position], failed.subject.module
    right = watch_export(failed, job, free := _Reader(module), call.inputs)
    differing = {
        site: pair
        for site, reads in traced.items()
        if site in free.reads and (pair := _first_difference(reads, free.reads[site]))
    }

    def spoils(*frozen: Site) -> bool | None:
        """None where the model's Python raises, since that is no part of a trace."""
        kept = {
            site: one for site, one in traced.items() if site in frozen or site not in differing
        }
        results = watch_export(failed, job, reader := _Reader(module, kept), call.inputs)
        if isinstance(results, Results) and isinstance(right, Results):
            return failed.rejects(position, results, right)
        return reader.op_raised or None

    if not differing or spoils(*differing) is False:
        return
    alone = {site: len(differing) == 1 or spoils(site) for site in list(differing)[:MAX_LINES]}
    for site in [site for site, spoiled in alone.items() if spoiled] or alone:
        if loop := traced[site].loop:
            yield loop.model_copy(update={"detail": "the trace repeats the example's iterations"})
        held, other = map(_shown, differing[site])
        detail = f"the trace holds {held} where {call.label} gives {other}"
        yield traced[site].blocker.model_copy(update={"detail": detail})


def _first_difference(first: _Reads, second: _Reads) -> tuple[Any, Any] | None:
    pairs = zip(first.values, second.values, strict=False)
    return next((pair for pair in pairs if _plain(pair[0]) != _plain(pair[1])), None)


def _plain(value: Any) -> str:
    """As text, in which NaN equals NaN."""
    arrays = (torch.Tensor, numpy.ndarray)
    return repr(pytree.tree_map_only(arrays, lambda one: one.tolist(), value))


def _shown(value: Any) -> str:
    text = value if isinstance(value, str) else _plain(value)
    return text if len(text) <= 40 else f"{text[:36]} ..."


class _Reader(TorchFunctionMode):
    """Notes what leaves the tensors under the tracer, and hands out `frozen`'s values instead."""

    def __init__(self, root: nn.Module, frozen: Mapping[Site, _Reads] | None = None) -> None:
        super().__init__()
        self.reads: dict[Site, _Reads] = {}
        #: Whether an op failed, as it would in the trace too.
        self.op_raised = False
        self._paths, self._frozen = sites.module_paths(root), frozen or {}
        #: By id, each item of a tensor that Python iterates over, and its loop.
        self._items: dict[int, tuple[torch.Tensor, Blocker]] = {}

    def __enter__(self) -> Self:
        self._catcher = warnings.catch_warnings(record=True)
        self._warned = self._catcher.__enter__()
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", TracerWarning)
        super().__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)  # type: ignore[no-untyped-call]
        self._catcher.__exit__(*exception)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return self._call(func, args, kwargs or {})
        except Exception:
            self.op_raised = True
            raise

    def _call(self, func: Any, args: Any, kwargs: Any) -> Any:
        self._warned.clear()
        result = func(*args, **kwargs)
        operands = tensors_of((args, kwargs))
        if not operands or not torch._C._is_tracing():
            return result
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if _leaves_the_trace(name, args, result):
            op = _OPS.get(name) or f"{'aten' if hasattr(torch.ops.aten, name) else 'python'}.{name}"
            return self._read(op, result, operands)
        if type(result) in (tuple, list) and tensors_of(result):
            self._read_count(f"aten.{name}", result, operands)
        elif self._warned and (numbers := [one for one in operands if one.dim() == 0]):
            # The op has taken a tensor for a plain number, as for `eps` or `scale`.
            held = self._read("aten.item", numbers, numbers)
            swapped = {id(old): new for old, new in zip(numbers, held, strict=False)}
            args, kwargs = pytree.tree_map(lambda one: swapped.get(id(one), one), (args, kwargs))
            return result if held is numbers else func(*args, **kwargs)
        return result

    def _read_count(self, op: str, parts: Any, operands: list[torch.Tensor]) -> None:
        """A trace has a fixed number of results from `split`, or from a `for` over a tensor."""
        if self._read(op, f"{len(parts)} parts", operands) != f"{len(parts)} parts":
            raise RuntimeError("the trace has another number of parts")
        if any(call.function == "__iter__" for call in inspect.stack(0)[3:5]):
            loop = self._blocker(op, operands)
            self._items |= {id(part): (part, loop) for part in parts}

    def _read(self, op: str, value: Any, operands: list[torch.Tensor]) -> Any:
        blocker = self._blocker(op, operands)
        site = (blocker.source, op)
        reads = self.reads.setdefault(site, _Reads(blocker))
        if id(operands[0]) in self._items:
            reads.loop = self._items[id(operands[0])][1]
        frozen = self._frozen[site].values[len(reads.values) :] if site in self._frozen else []
        reads.values.append(_copied(value))
        return _copied(frozen[0]) if frozen and _plain(frozen[0]) != _plain(value) else value

    def _blocker(self, op: str, operands: list[torch.Tensor]) -> Blocker:
        blocker = Blocker(op=op, kind=kinds.BAKED_IN)
        blocker.arguments = [sites.type_text(one) for one in operands]
        return sites.place_on(blocker, sites.live_stack(), self._paths)


def _leaves_the_trace(name: str, args: Any, result: Any) -> bool:
    if isinstance(result, torch.Tensor):
        from_a_list = name in ("as_tensor", "asarray") and not torch.is_tensor(args[0])
        return from_a_list or name in ("tensor", "new_tensor", "data")
    values = (bool, int, float, complex, numpy.ndarray)
    is_values = all(isinstance(leaf, values) for leaf in pytree.tree_leaves(result))
    return is_values and name not in ("dim", "ndim", "data_ptr", "_version", "__hash__")


def _copied(value: Any) -> Any:
    return pytree.tree_map(
        lambda one: one.detach().clone() if torch.is_tensor(one) else copy.copy(one), value
    )
