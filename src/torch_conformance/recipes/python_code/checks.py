"""An output by which a file says that a call is outside a recipe's assumption."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from torch_conformance.contracts.flattening import (
    map_tensors,
    numbers_as_tensors,
    tensors_in,
    with_tensors,
)
from torch_conformance.contracts.recipe import Refusal
from torch_conformance.recipes.forms.tools import nan_unless


class OutputCheck:
    """Gives a module `output_checks` and `restore_outputs` for one more output, called `name`."""

    def __init__(self, module: nn.Module, name: str, reason: str) -> None:
        self._name, self._reason = name, reason
        #: The model's own outputs in one call, kept for their structure.
        self._structure: Any = None
        self._restore_own = getattr(module, "restore_outputs", lambda outputs: outputs)
        checks = {**getattr(module, "output_checks", {}), name: reason}
        vars(module).update(output_checks=checks, restore_outputs=self._restore)

    def added_to(self, outputs: Any, margins: Sequence[Tensor]) -> Any:
        """Each margin is one float, which is negative to refuse the call.

        The float outputs are then NaN too, for a caller who does not look at the check.
        """
        if not margins:
            return outputs
        margin = functools.reduce(torch.minimum, margins)
        valid = (margin >= 0).float().reshape(())
        outputs = map_tensors(
            lambda x: nan_unless(valid.to(x.device), x), numbers_as_tensors(outputs)
        )
        if self._structure is None:
            self._structure = outputs
        if isinstance(outputs, tuple | list):
            outputs = {f"output_{at}": one for at, one in enumerate(outputs)}
        named = outputs if isinstance(outputs, Mapping) else {"output": outputs}
        return {**named, self._name: margin}

    def _restore(self, outputs: Any) -> Any:
        if isinstance(outputs, Mapping) and self._name in outputs:
            *own, margin = tensors_in(outputs)
            if (margin < 0).any():
                raise Refusal(self._reason)
            outputs = with_tensors(self._structure, own)
        return self._restore_own(outputs)
