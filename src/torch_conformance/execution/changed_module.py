"""Fitting the unchanged model's reference to the module that its recipes have made of it."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import tensors_in, with_input_tensors, with_tensors
from torch_conformance.core.errors import Mismatch, RecipeFailure
from torch_conformance.core.messages import describe
from torch_conformance.execution.reference import Reference
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.eager import Eager, fresh


def put_in_eval_mode(module: torch.nn.Module) -> bool:
    try:
        module.eval()
    except NotImplementedError:
        # The module of an ExportedProgram has its mode baked in.
        return False
    return True


def fitted_to(
    changed: torch.nn.Module | None, eager: Eager, reference: Reference
) -> tuple[Eager, Reference, Any]:
    """The module to export, the reference that fits it, and what it returns for the first call."""
    module, outputs = eager.module if changed is None else changed, reference.calls[0].expected
    carries_state = changed is not None and takes_state(changed)
    try:
        if changed is not None:
            put_in_eval_mode(module)
            if carries_state:
                eager, reference = _with_state(module, eager.template, reference)
            else:
                eager = Eager(module, eager.template)
            outputs = eager.once(reference.calls[0].inputs)
    except Exception as error:
        raise RecipeFailure(f"eager PyTorch fails after the recipes: {describe(error)}") from error

    count = len(tensors_in(outputs))
    restore = getattr(module, "restore_outputs", lambda nested: nested)

    def nest(tensors: Sequence[torch.Tensor]) -> Any:
        if len(tensors) != count:
            raise Mismatch(f"structure differs: {len(tensors)} outputs, eager gives {count}")
        nested = with_tensors(outputs, tensors)
        return restore(nested[0] if carries_state else nested)

    writes = any(call.written for call in reference.calls)
    return eager, replace(reference, nest=nest, output_count=count if writes else None), outputs


def takes_state(module: torch.nn.Module) -> bool:
    """A model's own method of that name has another meaning, so `forward` must agree."""
    if not callable(getattr(module, "initial_state", None)):
        return False
    state = inspect.signature(module.forward).parameters.get("state")
    return state is not None and state.kind is state.KEYWORD_ONLY


def _with_state(module: Any, template: Inputs, reference: Reference) -> tuple[Eager, Reference]:
    """For a module that takes `state=` and returns `(outputs, state)`, in place of keeping it."""
    first = reference.calls[0]
    example = with_input_tensors(template, fresh(first.inputs))
    state = tuple(fresh(module.initial_state(*example.args, **example.kwargs)))
    eager = Eager(module, Inputs(*template.args, **template.kwargs, state=state))
    first = replace(first, inputs=[*first.inputs, *state])
    start = len(tensors_in(eager.once(first.inputs))) - len(state)
    fed = {len(first.inputs) - len(state) + at: start + at for at in range(len(state))}

    def carrying(call: Call) -> Call:
        return replace(call, inputs=[*call.inputs, *state], fed={**call.fed, **fed})

    calls = [first, *map(carrying, reference.calls[1:])]
    # With the state that eager passes on, each call can be repeated alone.
    made = eager.replay(calls)
    calls = [replace(call, inputs=one.inputs) for call, one in zip(calls, made, strict=True)]
    if reference.samples is not None:
        reference.samples.adapt = carrying
    return eager, replace(reference, calls=calls, sweep=() if state else reference.sweep)
