"""Where float16 or bfloat16 fails a model, as passes of the float32 model in eager show."""

import copy
import functools
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.contracts.narrowing import OWN_FORWARD, Narrowing
from torch_conformance.core.record import Blocker
from torch_conformance.core.wording import layer_text
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import is_uninitialised, op_name
from torch_conformance.quantization.fidelity import MASKED
from torch_conformance.quantization.mixed import is_product, needs_range
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.half_products import rounded_to

OVERFLOW = "overflow"
#: A layer stays float32 if inputs this many times as large as those seen would overflow in it.
HEADROOM = 2


def _peak(values: Any, dtype: torch.dtype = torch.float32) -> float:
    """The largest magnitude that is no mask."""
    tensors = (x for x in tensors_of([values]) if x.dtype == dtype and x.numel())
    finite = (x.float().nan_to_num(0, 0, 0) for x in tensors)
    return max((float(x.where(x > MASKED, 0).abs().max()) for x in finite), default=0.0)


def _cast(values: Any, source: torch.dtype, target: torch.dtype) -> Any:
    return pytree.tree_map_only(
        torch.Tensor, lambda x: x.to(target) if x.dtype == source else x, values
    )


def _computes(op: Any) -> bool:
    return not op.is_view and not is_uninitialised(op)


def overflow_text(overflow: Blocker, precision: str) -> str:
    place = f"{layer_text(overflow.module or OWN_FORWARD)} at {Path(overflow.source or '').name}"
    return f"{precision} overflows in {overflow.op}, in {place}: {overflow.detail}"


class HalfPrecision:
    """`eager` is the float32 model, and `calls` have float32 inputs."""

    def __init__(self, eager: Eager, calls: Sequence[Call], precision: str) -> None:
        self._eager, self.calls, self._precision = eager, calls, precision
        self._dtype = getattr(torch, precision)
        self._largest = torch.finfo(self._dtype).max
        self._paths = sites.module_paths(eager.module)
        #: For each op of `calls` that may round, its layer. Reading the stack is slow.
        self._rounding_layers: list[str] = []

    @functools.cached_property
    def exact(self) -> list[Any]:
        """The float32 model's outputs."""
        return [call.expected for call in self._eager.replay(self.calls)]

    def _layer(self) -> str:
        return sites.place_on(Blocker(op=""), sites.live_stack(), self._paths).module or OWN_FORWARD

    def first_overflow(self, *, cast: bool) -> Blocker | None:
        """With `cast`, in the model after `.half()`, whose own casts to float32 then count."""
        eager, calls, source = self._eager, self.calls, torch.float32
        if cast:
            source = self._dtype
            eager = Eager(copy.deepcopy(eager.module).to(source), eager.template)
            calls = [Call("", _cast(list(x.inputs), torch.float32, source), None) for x in calls]
        paths, found = sites.module_paths(eager.module), list[Blocker]()

        def watch(op: Any, args: Any, kwargs: Any) -> Any:
            wide_args = _cast(args, source, torch.float32) if cast and not found else args
            result = op(*args, **kwargs)
            if found or not _computes(op):
                return result
            wide = result
            if cast:
                narrow = (x for x in tensors_of([result]) if x.dtype == source)
                if not any(x.isinf().any() for x in narrow):
                    return result
                wide = op(*wide_args, **{k: v for k, v in kwargs.items() if k != "dtype"})
            if (peak := _peak(wide)) > self._largest:
                detail = f"a value reaches {peak:.3g}, and the largest is {self._largest:g}"
                blocker = Blocker(op=op_name(op) or "", kind=OVERFLOW, detail=detail)
                found.append(sites.place_on(blocker, sites.live_stack(), paths))
            return result

        eager.replay(calls, watch)
        return found[0] if found else None

    def overflowing_layers(self, plan: Narrowing) -> list[str]:
        """Those that mixed precision must keep in float32, beside the plan's."""
        wide, found = WeakIdKeyDictionary(), list[str]()
        weights = {id(one) for one in self._eager.module.parameters()}

        def watch(op: Any, args: Any, kwargs: Any) -> Any:
            result, name = op(*args, **kwargs), op_name(op) or ""
            operands = [x for x in tensors_of([args, kwargs]) if x.dtype == torch.float32]
            # What no op has made is an input, which is float32, or else a weight.
            flows = any(wide.get(x, id(x) not in weights) for x in operands) or not operands
            stays = needs_range(name) or (flows and not is_product(name))
            if not stays and _computes(op):
                layer = self._layer()
                stays = plan.keeps(layer) or layer in found
                if not stays and _peak([result, operands]) * HEADROOM > self._largest:
                    found.append(layer)
                    stays = True
            wide.update(dict.fromkeys(tensors_of([result]), stays))
            return result

        self._eager.replay(self.calls, watch)
        return found

    def layers(self) -> list[str]:
        if not self._rounding_layers:
            self.rounded_in(())
        return list(dict.fromkeys(self._rounding_layers))

    def rounded_in(self, layers: Collection[str]) -> list[Call]:
        """The calls' results where only these layers round as they do in mixed precision."""
        known, places = self._rounding_layers, itertools.count()

        def watch(op: Any, args: Any, kwargs: Any) -> Any:
            if _computes(op) and not op._schema.is_mutable and not needs_range(op_name(op) or ""):
                if (at := next(places)) == len(known):
                    known.append(self._layer())
                if known[at] in layers:
                    return rounded_to(self._dtype, op(*rounded_to(self._dtype, args), **kwargs))
            return op(*args, **kwargs)

        return self._eager.replay(self.calls, watch)
