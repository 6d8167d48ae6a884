"""Recurrent layers over a length that is dynamic."""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from torch_conformance.recipes.forms.layers import unrolled
from torch_conformance.recipes.forms.tools import Op, is_dynamic
from torch_conformance.recipes.internals import replace_composite

aten = torch.ops.aten


def dynamic_recurrence(module: nn.Module) -> None:
    """Replace PyTorch's definition of these ops, which loops over the example's length.

    A backend that has the op keeps it. The change lasts for the process, since a backend that
    lacks the op looks its definition up later.
    """
    for op in (aten.lstm.input, aten.gru.input, aten.rnn_tanh.input, aten.rnn_relu.input):
        replace_composite(op, functools.partial(_for_any_length, op))


def _for_any_length(op: Op, own: Any, x: Tensor, *rest: Any) -> Any:
    time = 1 if rest[-1] else 0
    if not is_dynamic(x.shape[time]):
        return own(x, *rest)
    if get_proxy_mode() is None:
        # No graph is being made, so only the shapes of the results count. One step gives those.
        step, *ends = unrolled(op, x.narrow(time, 0, 1), *rest)
        return step.new_empty((*x.shape[:2], step.shape[2])), *ends
    results = unrolled(op, x, *rest)
    if results is NotImplemented:
        raise ValueError(
            f"{op} is written out step by step here, so its dynamic length needs a `max`, "
            "and a small one"
        )
    return results
