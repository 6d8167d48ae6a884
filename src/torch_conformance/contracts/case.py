"""What a model's function returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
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


class Previous:
    """In an input set, stands for a part of the outputs of the set before it, such as a cache.

    `Previous(1)` is `outputs[1]`, and `Previous("cache", 0)` is `outputs["cache"][0]`. Eager
    PyTorch is given its own outputs, and a backend its own.
    """

    def __init__(self, *path: str | int) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"Previous({', '.join(map(repr, self.path))})"


@dataclass(frozen=True)
class Case:
    """A model with more to say than `(module, args, kwargs)` can."""

    module: torch.nn.Module
    #: The exporter sees only the first set. The others have the same structure and shapes.
    inputs: Sequence[Inputs]
    #: For `shapes: dynamic`: by parameter name, the dimensions that vary and what each is called.
    #: `{"input_ids": {0: "batch", 1: "sequence"}}`. Dimensions of one name vary together.
    #: `torch.export.Dim("sequence", min=1, max=512)` in place of a name gives it a range.
    #: Without one, a dimension takes every size from 1.
    dynamic: Mapping[str, Mapping[int, str | torch.export.Dim]] = field(default_factory=dict)
    #: Input sets of other sizes, for `shapes: dynamic`, beside those derived from `inputs`.
    resized: Sequence[Inputs] = ()
    tolerance: Tolerance | None = None
    #: Replaces the comparison of values: called with the backend's outputs and eager's, it
    #: raises AssertionError when they differ.
    compare: Callable[[Any, Any], None] | None = None
    #: Shown in the result, such as which weights were loaded.
    notes: Sequence[str] = ()
    #: A function that yields real inputs, each as `Inputs` or as `(Inputs, target)`.
    samples: Callable[[], Iterable[Inputs | tuple[Inputs, Any]]] | None = None
    #: A number for one sample's outputs and its target, or eager's outputs where it has none.
    metric: Callable[[Any, Any], float] | None = None
    #: By parameter name, the least and the greatest value that an input takes: `{"x": (0, 1)}`.
    values: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    #: Set by a source that invented weights which the outputs use: a clause that says which, and
    #: why. Such a model is checked, but never shipped.
    made_up_weights: str | None = None
    #: Adds files, such as a tokenizer's, to the folder that `ship` writes.
    save_files: Callable[[Path], None] | None = None
    #: Tries the whole folder, for `ship` and `verify`, and raises AssertionError if it is wrong.
    #: Its second argument says whether the files are quantized, or in a reduced precision.
    check_folder: Callable[[Path, bool], None] | None = None
    #: With dynamic shapes, `ship` writes a file for each `SOURCE#part` in place of one for the
    #: whole. The last is at the top of the folder, and each other in a folder of its name.
    parts: Sequence[str] = ()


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
    if not _is_list_of(case.inputs, Inputs) or not case.inputs:
        raise InvalidModel("Case.inputs must be a list of one or more Inputs(...)")
    if not _is_list_of(case.resized, Inputs):
        raise InvalidModel("Case.resized must be a list of Inputs(...)")
    if not isinstance(case.dynamic, Mapping) or not all(
        isinstance(axes, Mapping) and _is_list_of(list(axes), int) for axes in case.dynamic.values()
    ):
        raise InvalidModel('Case.dynamic must look like {"input_ids": {0: "batch"}}')
    for name in ("compare", "samples", "metric"):
        if (value := getattr(case, name)) is not None and not callable(value):
            raise InvalidModel(f"Case.{name} must be a function, not {type(value).__name__}")
    if case.metric and not case.samples:
        raise InvalidModel("Case.metric is measured on Case.samples, and there are none")
    _check_tolerance(case.tolerance)
    _check_values(case.values)
    notes = [case.notes] if isinstance(case.notes, str) else case.notes
    if not _is_list_of(notes, str):
        raise InvalidModel(f"Case.notes must be a list of strings, not {notes!r:.80}")
    # A file's name may hold bytes that are no text, and that no result could be stored with.
    return replace(case, notes=[note.encode(errors="replace").decode() for note in notes])


def _is_list_of(values: object, kind: type) -> bool:
    return isinstance(values, Sequence) and all(isinstance(value, kind) for value in values)


def _check_values(values: object) -> None:
    example = 'Case.values must look like {"pixels": (0, 1)}'
    if not isinstance(values, Mapping):
        raise InvalidModel(example)
    for name, ends in values.items():
        if not (_is_list_of(ends, Real) and len(ends) == 2 and ends[0] <= ends[1]):
            raise InvalidModel(f"{example}, with the least value first: {name} has {ends!r:.80}")


def _check_tolerance(tolerance: object) -> None:
    if not isinstance(tolerance, Tolerance | None):
        raise InvalidModel("Case.tolerance must be a Tolerance(rtol=..., atol=...)")
    for name, limit in vars(tolerance or Tolerance()).items():
        if limit is not None and not (isinstance(limit, Real) and 0 <= float(limit) < math.inf):
            raise InvalidModel(
                f"Case.tolerance: {name} must be a finite number, 0 or more, not {limit!r}"
            )
