"""Packed sequences that keep their padding, so that no size follows the lengths."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.recipes.forms.layers import run_recurrent
from torch_conformance.recipes.python_code.checks import OutputCheck
from torch_conformance.recipes.python_code.known_values import KnownValues, around_forward
from torch_conformance.recipes.python_code.rows import Along, Rows, SpareRowsShow

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_TOO_MUCH_PADDING = (
    "padded-sequences: no sequence is as long as the padded input, and the model's result "
    "depends on the longest. Give pad_packed_sequence a total_length, and export again."
)


class _Longest(int):
    """The padded length, where the model has asked for that of the longest sequence."""


@dataclass(eq=False)
class _Packed:
    lengths: Tensor
    steps: int
    count: int
    #: How often the model has taken `steps` for the length of the longest sequence.
    relies_on_longest: int = 0

    def has_rows(self) -> bool:
        return True


class _PaddedSequences(Rows):
    """A packed sequence here has the whole batch at each step, and keeps its lengths aside."""

    def __init__(self, check: OutputCheck) -> None:
        super().__init__()
        self._check = check
        self._of_batch_sizes = WeakIdKeyDictionary()
        self._doubted: list[_Packed] = []

    def finish(self, outputs: Any) -> Any:
        shortfalls = [
            one.lengths.float().reshape(1, -1).amax(1) - one.steps
            for one in self._doubted
            if one.relies_on_longest
        ]
        return self._check.added_to(super().finish(outputs), shortfalls)

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name == "_pack_padded_sequence":
            return self._pack(*args)
        first, second = (
            self._of_batch_sizes.get(one) if isinstance(one, Tensor) else None
            for one in (*args, None, None)[:2]
        )
        if second and name in _RECURRENT:
            data, _, start, weights, has_biases, layers, _, _, bidirectional = args
            settings = (has_biases, layers, bidirectional, second.lengths.to(data.device))
            x = data.unflatten(0, (second.steps, -1))
            x, *ends = run_recurrent(name, x, start, weights, *settings)
            return self._as_data(x, second), *ends
        if second and name == "_pad_packed_sequence":
            return _pad(args[0], second, *args[2:])
        if first and name == "size" and args[1:] == (0,):
            first.relies_on_longest += 1
            return _Longest(first.steps)
        # The first step has the whole batch. How many later ones have follows the lengths.
        is_first_step = name == "__getitem__" and type(args[1]) is int and args[1] == 0
        attribute = getattr(getattr(func, "__self__", None), "__name__", "")
        if (first or second) and not is_first_step and attribute not in ("device", "dtype"):
            raise SpareRowsShow(f"{attribute or name} reads the batch sizes of a packed sequence")
        return super().call(name, func, args, kwargs)

    def _pack(self, x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
        if x in self.rows:
            raise SpareRowsShow("the data of a packed sequence is packed again")
        x = x.transpose(0, 1) if batch_first else x
        if is_fixed := lengths in self.known:
            x = x[: max(KnownValues.call(self, "tolist", Tensor.tolist, (lengths,), {}))]
        steps, batch = int(x.shape[0]), int(x.shape[1])
        sizes = KnownValues.call(self, "full", torch.full, ((steps,), batch), {})
        self._of_batch_sizes[sizes] = packed = _Packed(lengths, steps, steps * batch)
        self._doubted += [] if is_fixed else [packed]
        return self._as_data(x, packed), sizes

    def _as_data(self, x: Tensor, packed: _Packed) -> Tensor:
        data = x.flatten(0, 1)
        self.rows[data] = Along(packed, 0)
        return data


def _pad(data: Tensor, packed: _Packed, batch_first: bool, value: float, total: int) -> Any:
    # pad_packed_sequence always asks for the longest, but with a total_length only to check it.
    packed.relies_on_longest -= not isinstance(total, _Longest)
    x, total = data.unflatten(0, (packed.steps, -1)), int(total)
    if total > packed.steps:
        x = torch.cat([x, x.new_zeros((total - packed.steps, *x.shape[1:]))])
    inside = (torch.arange(total).unsqueeze(1) < packed.lengths).to(x.device)
    x = torch.where(inside.reshape(*inside.shape, *[1] * (x.dim() - 2)), x, x.new_full((), value))
    return x.transpose(0, 1) if batch_first else x, packed.lengths


def padded_sequences(module: nn.Module) -> None:
    """Run recurrent layers over the padding too, and hold each state once its sequence ends."""
    check = OutputCheck(module, "padding_check", _TOO_MUCH_PADDING)
    around_forward(module, lambda: _PaddedSequences(check))
