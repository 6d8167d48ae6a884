"""Packed sequences that keep their padding, so that no size follows the lengths."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.recipes.forms.layers import run_recurrent
from torch_conformance.recipes.python_code.known_values import KnownValues, around_forward

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


class _PaddedSequences(KnownValues):
    """A packed sequence here has the whole batch at each step, and keeps its lengths aside."""

    def __init__(self) -> None:
        super().__init__()
        self._lengths = WeakIdKeyDictionary()

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name == "_pack_padded_sequence":
            return self._pack(*args)
        is_packed = len(args) > 1 and isinstance(args[1], Tensor) and args[1] in self._lengths
        if is_packed and name in _RECURRENT:
            data, sizes, first, weights, has_biases, layers, _, _, bidirectional = args
            x = data.unflatten(0, (sizes.shape[0], -1))
            settings = (has_biases, layers, bidirectional, self._lengths[sizes].to(data.device))
            x, *ends = run_recurrent(name, x, first, weights, *settings)
            return x.flatten(0, 1), *ends
        if is_packed and name == "_pad_packed_sequence":
            return self._pad(*args)
        return super().call(name, func, args, kwargs)

    def _pack(self, x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
        x = x.transpose(0, 1) if batch_first else x
        sizes = super().call("full", torch.full, ((int(x.shape[0]),), int(x.shape[1])), {})
        self._lengths[sizes] = lengths
        return x.flatten(0, 1), sizes

    def _pad(self, data: Tensor, sizes: Tensor, batch_first: bool, value: float, total: int) -> Any:
        x, lengths = data.unflatten(0, (sizes.shape[0], -1)), self._lengths[sizes]
        if total > x.shape[0]:
            x = torch.cat([x, x.new_zeros((total - x.shape[0], *x.shape[1:]))])
        inside = (torch.arange(total).unsqueeze(1) < lengths).to(x.device)
        x = torch.where(inside.reshape(*inside.shape, *[1] * (x.dim() - 2)), x, value)
        return x.transpose(0, 1) if batch_first else x, lengths


def padded_sequences(module: nn.Module) -> None:
    """Run recurrent layers over the padding too, and hold each state once its sequence ends."""
    around_forward(module, _PaddedSequences)
