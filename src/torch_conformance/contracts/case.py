"""What a model's function returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.errors import InvalidModel

if TYPE_CHECKING:
    import torch


class Inputs:
    """One call's arguments, written as the call would be: `Inputs(ids, attention_mask=mask)`."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self.args = args
        self.kwargs = kwargs


@dataclass(frozen=True)
class Case:
    """A model with more to say than `(module, args, kwargs)` can."""

    module: torch.nn.Module
    #: The exporter sees only the first set. The others have the same structure and shapes.
    inputs: Sequence[Inputs]
    #: For `shapes: dynamic`: by parameter name, the dimensions that vary and what each is called.
    #: `{"input_ids": {0: "batch", 1: "sequence"}}`. Dimensions of one name vary together.
    dynamic: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    #: Input sets of other sizes, for `shapes: dynamic`. Derived from `inputs` when empty.
    resized: Sequence[Inputs] = ()
    tolerance: Tolerance | None = None
    #: Replaces the comparison of values: called with the backend's outputs and eager's, it
    #: raises AssertionError when they differ.
    compare: Callable[[Any, Any], None] | None = None
    #: Shown in the result, such as which weights were loaded.
    notes: Sequence[str] = ()


def as_case(returned: object) -> Case:
    """Accept what a model's function may return, and explain anything else."""
    import torch

    if isinstance(returned, Case):
        case = returned
    elif isinstance(returned, tuple | list) and len(returned) in (2, 3):
        parts: tuple[Any, ...] = (*returned, {})
        module, args, kwargs = parts[:3]
        if isinstance(args, Mapping) and len(returned) == 2:
            args, kwargs = (), args
        if isinstance(args, torch.Tensor):
            args = (args,)
        if not isinstance(args, tuple | list) or not isinstance(kwargs, Mapping | None):
            raise InvalidModel(
                "args must be a tuple and kwargs a dict, not "
                f"{type(args).__name__} and {type(kwargs).__name__}"
            )
        case = Case(module, [Inputs(*args, **(kwargs or {}))])
    else:
        raise InvalidModel(
            "the function must return (module, args), (module, args, kwargs) or a Case, "
            f"not {type(returned).__name__}"
        )
    if not isinstance(case.module, torch.nn.Module):
        raise InvalidModel(f"the model must be a torch.nn.Module, not {type(case.module).__name__}")
    listed = isinstance(case.inputs, Sequence) and all(isinstance(x, Inputs) for x in case.inputs)
    if not listed or not case.inputs:
        raise InvalidModel("Case.inputs must be a list of one or more Inputs(...)")
    if not isinstance(case.tolerance, Tolerance | None):
        raise InvalidModel("Case.tolerance must be a Tolerance(rtol=..., atol=...)")
    if isinstance(case.notes, str):
        return replace(case, notes=[case.notes])
    return case
