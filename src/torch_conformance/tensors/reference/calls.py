"""Choosing the calls that a backend is judged on, and making sure that they prove something."""

import itertools
import traceback
from collections.abc import Sequence
from typing import Any

import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.contracts.flattening import input_tensors, leaves, tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare
from torch_conformance.tensors.comparison.tensors import dense, same
from torch_conformance.tensors.reference import derivation, dynamic
from torch_conformance.tensors.reference.eager import Eager, Tensors, fresh

#: A model with state is called at least this often: a lost update shows only later.
STATEFUL_CALLS = 4


def reference_calls(
    case: Case, eager: Eager, dimensions: dynamic.Dimensions, precision: str, job: Job
) -> list[Call]:
    """The first call is the one that the exporter sees."""
    _check_alike(case)
    _check_reachable(case.inputs[0])
    sets = [fresh(input_tensors(inputs)) for inputs in case.inputs]
    if dimensions:
        sets = [dynamic.resized(one, dimensions, lambda size: max(size, 2)) for one in sets]
    calls = [Call(f"input set {n}", one, eager.once(one)) for n, one in enumerate(sets, start=1)]
    if len(calls) == 1:
        calls += _derived(calls[0], eager, job)
    _check_informative(calls)
    if dimensions:
        calls += _resized(case, calls[-1].inputs, dimensions, eager, job)
    if eager.stateful:
        calls = _in_sequence(calls, eager)
        job.note(f"The model updates its own state, so it is compared over {len(calls)} calls.")

    inputs = [call.inputs for call in calls]
    if problem := compare(calls, eager.sequence(inputs), Rule(precision=precision)).problem:
        raise InvalidModel(f"eager PyTorch does not repeat its own result: {problem}")
    if precision == "float32":
        return calls
    precise = eager.at_float32(inputs, precision)
    return [Call(c.label, c.inputs, c.expected, p) for c, p in zip(calls, precise, strict=True)]


def _check_alike(case: Case) -> None:
    def outline(inputs: Inputs) -> list[Any]:
        return [
            (path, (leaf.dtype, leaf.shape) if isinstance(leaf, torch.Tensor) else repr(leaf))
            for path, leaf in leaves((inputs.args, inputs.kwargs))
        ]

    for number, inputs in enumerate(case.inputs[1:], start=2):
        if outline(inputs) != outline(case.inputs[0]):
            raise InvalidModel(
                f"input set {number} differs from the first in structure, shape, dtype or a value "
                "that is no tensor: only tensors' values may differ (other sizes go in `resized`)"
            )


def _check_reachable(inputs: Inputs) -> None:
    """A tensor that flattening cannot see would be baked into the artifact as a constant."""

    def hides_tensors(value: Any, depth: int) -> bool:
        if isinstance(value, torch.Tensor | torch.nn.Module | type) or depth == 0:
            return False
        inside = [leaf for _, leaf in leaves(dict(getattr(value, "__dict__", {})))]
        return any(isinstance(x, torch.Tensor) or hides_tensors(x, depth - 1) for x in inside)

    for _, leaf in leaves((inputs.args, inputs.kwargs)):
        if hides_tensors(leaf, depth=3):
            raise InvalidModel(
                f"an input is a {type(leaf).__name__} with tensors inside, which no exporter takes "
                "as inputs: pass them in a tuple, list, dict or dataclass"
            )


def _all_same(first: Tensors, second: Tensors) -> bool:
    return len(first) == len(second) and all(map(same, first, second))


def _count_not_finite(outputs: Any) -> int:
    return sum(int((~dense(tensor).isfinite()).sum()) for tensor in tensors_in(outputs))


def _derived(given: Call, eager: Eager, job: Job) -> list[Call]:
    unmoved: Call | None = None
    rejection = "the model has no input that can be changed"
    for tensors in derivation.candidates(given.inputs):
        if _all_same(tensors, given.inputs):
            continue
        try:
            call = Call("derived input set", tensors, eager.once(tensors))
        except Exception as error:
            traceback.print_exc()
            rejection = f"eager PyTorch rejects it ({describe(error)})"
            continue
        if _count_not_finite(call.expected) > _count_not_finite(given.expected):
            rejection = "it takes the model out of its domain, to NaN or infinity"
        elif _all_same(tensors_in(call.expected), tensors_in(given.expected)):
            unmoved = call
        else:
            return [call]
    if unmoved is None:
        job.note(f"Compared on one input set. A derived second set was dropped: {rejection}.")
    return [] if unmoved is None else [unmoved]


def _check_informative(calls: Sequence[Call]) -> None:
    outputs = [tensors_in(call.expected) for call in calls]
    filled = [dense(tensor) for tensors in outputs for tensor in tensors if tensor.numel()]
    if not filled:
        raise InvalidModel("the outputs prove nothing: all are empty, so any backend would match")
    if all(tensor.isnan().all() for tensor in filled):
        raise InvalidModel("the outputs prove nothing: all are NaN")
    if not all(_all_same(tensors, outputs[0]) for tensors in outputs[1:]):
        return
    uniform = all(same(tensor, tensor.flatten()[0].expand_as(tensor)) for tensor in filled)
    if uniform and any(tensor.numel() > 1 for tensor in filled):
        raise InvalidModel("the outputs prove nothing: each is one constant value throughout")
    if not all(_all_same(call.inputs, calls[0].inputs) for call in calls[1:]):
        raise InvalidModel("the outputs prove nothing: the model is blind to its input")


def _resized(
    case: Case, tensors: Tensors, dimensions: dynamic.Dimensions, eager: Eager, job: Job
) -> list[Call]:
    def call_with(inputs: Tensors) -> Call:
        sizes = {
            name: tensor.shape[axis]
            for tensor, axes in zip(inputs, dimensions, strict=True)
            for axis, name in axes.items()
        }
        label = ", ".join(f"{name}={size}" for name, size in sizes.items())
        return Call(label, inputs, eager.once(inputs))

    if case.resized:
        return [call_with(fresh(input_tensors(inputs))) for inputs in case.resized]
    calls = []
    for new_size in dynamic.OTHER_SIZES if any(dimensions) else ():
        try:
            calls.append(call_with(dynamic.resized(tensors, dimensions, new_size)))
        except Exception as error:
            traceback.print_exc()
            job.note(f"An input set of another size was dropped: {describe(error)}")
    if not calls:
        raise InvalidModel(
            "eager PyTorch takes no input of another size: declare the dimensions that vary in "
            "Case.dynamic, or give such inputs in Case.resized"
        )
    return calls


def _in_sequence(calls: Sequence[Call], eager: Eager) -> list[Call]:
    repeated = list(itertools.islice(itertools.cycle(calls), max(STATEFUL_CALLS, len(calls))))
    outputs = eager.sequence([call.inputs for call in repeated])
    return [
        Call(f"call {number}, {call.label}", call.inputs, expected)
        for number, (call, expected) in enumerate(zip(repeated, outputs, strict=True), start=1)
    ]
