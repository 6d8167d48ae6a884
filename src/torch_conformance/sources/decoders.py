"""Checking a transformers decoder as it is deployed: with its cache, over several steps."""

import contextlib
import inspect
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch.export import Dim
from transformers import Cache, DynamicCache, PreTrainedModel, StaticCache

from torch_conformance.contracts.case import Case, Inputs, Previous
from torch_conformance.contracts.flattening import Path, leaves, map_tensors
from torch_conformance.core.messages import describe
from torch_conformance.sources.decoder_steps import (
    PAST,
    PRESENT,
    DecoderStep,
    ReturningCache,
    StaticStep,
)
from torch_conformance.sources.generation import (
    TOKEN_AXIS,
    Arguments,
    Generation,
    Roles,
    call,
)
from torch_conformance.sources.kv_cache import register_caches
from torch_conformance.sources.ranges import BATCH, longest_sequence, token_dimension

STEPS = 4
_WRAPPERS = "transformers.integrations.executorch"


def with_decoding_steps(case: Case, dynamic: bool) -> Case:
    """Any other model's case comes back as it is. A cache that grows needs `dynamic` shapes."""
    register_caches()
    sets = [*case.inputs, *case.resized]
    if any(
        isinstance(leaf, Previous) for one in sets for _, leaf in leaves((one.args, one.kwargs))
    ):
        return case
    try:
        with _in_eval_mode(case.module):
            return _stepped(case, dynamic)
    except Exception as error:
        # If it is the model that fails, the reference will say so.
        traceback.print_exc()
        note = (
            f"Decoding steps were not checked, as they could not be made ({describe(error)}). "
            "To have them checked, write them with Previous(...)."
        )
        return replace(case, notes=[*case.notes, note])


@contextlib.contextmanager
def _in_eval_mode(module: torch.nn.Module) -> Iterator[None]:
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def _stepped(case: Case, dynamic: bool) -> Case:
    module, first = case.module, case.inputs[0]
    if type(module).__module__ == _WRAPPERS and (cache := _wrapped_cache(module)):
        return _from_static_wrapper(_by_name(case), cache)
    given = [one for one in (*first.args, *first.kwargs.values()) if isinstance(one, Cache)]
    if given and isinstance(given[0], DynamicCache | StaticCache):
        return _from_own_cache(_by_name(case), dynamic)
    if not _returns_cache(module, first):
        return case
    return _from_whole_sequences(_by_name(case)) if dynamic else _declared_dynamic(case)


def _by_name(case: Case) -> Case:
    names = list(inspect.signature(case.module.forward).parameters)

    def named(inputs: Inputs) -> Inputs:
        return Inputs(**dict(zip(names, inputs.args, strict=False)), **inputs.kwargs)

    return replace(case, inputs=[*map(named, case.inputs)], resized=[*map(named, case.resized)])


def _returns_cache(module: torch.nn.Module, inputs: Inputs) -> bool:
    if not isinstance(module, PreTrainedModel):
        return False
    configured = getattr(module.config.get_text_config(decoder=True), "use_cache", False)
    if not inputs.kwargs.get("use_cache", configured):
        return False
    args, kwargs = map_tensors(torch.clone, (inputs.args, inputs.kwargs))
    with torch.no_grad():
        return _place_of_cache(module(*args, **kwargs)) is not None


def _place_of_cache(outputs: Any, path: Path = ()) -> Path | None:
    if isinstance(outputs, Cache):
        return path
    items = outputs.items() if isinstance(outputs, dict) else ()
    for key, value in enumerate(outputs) if isinstance(outputs, list | tuple) else items:
        if (found := _place_of_cache(value, (*path, key))) is not None:
            return found
    return None


def _declared_dynamic(case: Case) -> Case:
    """For a static cell. `check` runs the dynamic cells of a model that declares a dimension."""
    arguments = _by_name(case).inputs[0].kwargs
    name = next(name for name, value in arguments.items() if isinstance(value, torch.Tensor))
    note = "Single calls only: the cache grows, so decoding steps need dynamic shapes."
    return replace(case, dynamic=case.dynamic or {name: {0: BATCH}}, notes=[*case.notes, note])


def _wrapped_cache(wrapper: torch.nn.Module) -> tuple[Any, Any] | None:
    """The model inside one of transformers' wrappers, and the static cache that it keeps for it."""
    for part in wrapper.modules():
        caches = [value for value in vars(part).values() if isinstance(value, StaticCache)]
        if caches and isinstance(getattr(part, "model", None), PreTrainedModel):
            return part.model, caches[0]
    return None


def _from_static_wrapper(case: Case, wrapped: tuple[Any, Any]) -> Case:
    model, cache = wrapped[0], map_tensors(torch.clone, wrapped[1])
    for layer in cache.layers:
        layer.cumulative_length = 0

    def with_cache(inputs: Inputs) -> Inputs:
        given = {name: value for name, value in inputs.kwargs.items() if value is not None}
        return Inputs(**given, **{PAST: cache})

    module = StaticStep(model)
    module.training = False
    inputs, resized = ([*map(with_cache, sets)] for sets in (case.inputs, case.resized))
    note = "The wrapper's cache was taken out of its buffers, to be an input and an output."
    flat = replace(case, module=module, inputs=inputs, resized=resized, notes=[*case.notes, note])
    return _static_steps(flat, Generation(module, Roles.of(inputs[0].kwargs, PAST), (PRESENT,)))


def _from_own_cache(case: Case, dynamic: bool) -> Case:
    """For a module that is given a cache. Its parameters stay as they are."""
    first = case.inputs[0].kwargs
    name = next(name for name, value in first.items() if isinstance(value, Cache))
    if (present := _place_of_cache(call(case.module, first))) is None:
        module, present = ReturningCache(case.module, name), (PRESENT,)
        module.training = False
        case = replace(case, module=module)
    generation = Generation(case.module, Roles.of(first, name), present)
    if isinstance(first[name], StaticCache):
        return _static_steps(case, generation)
    if case.resized:
        return case
    return _growing_steps(case, generation) if dynamic else _declared_dynamic(case)


def _from_whole_sequences(case: Case) -> Case:
    """For a transformers model that makes its own cache. It gets one as a further input."""
    model: Any = case.module
    parameters = inspect.signature(model.forward).parameters
    prefix = "decoder_" if model.config.is_encoder_decoder else ""

    def prompt(inputs: Inputs) -> Inputs:
        arguments = {
            name: value
            for name, value in inputs.kwargs.items()
            if name != "use_cache" and not isinstance(value, Cache | None)
        }
        tokens = arguments[Roles.of(arguments, PAST).tokens]
        ones = torch.ones(tokens.shape[:2], dtype=torch.long)
        # The prompts of a batch differ in length, where a decoder's start tokens do not.
        for name in () if prefix else ("attention_mask", "position_ids"):
            if name in parameters:
                arguments.setdefault(name, ones if "mask" in name else ones.cumsum(1) - 1)
        return Inputs(**arguments, **{PAST: DynamicCache()})

    module = DecoderStep(model)
    module.training = False
    inputs, resized = ([*map(prompt, sets)] for sets in (case.inputs, case.resized))
    source = {1: token_dimension("source_tokens", longest_sequence(model))}
    encoders = inputs[0].kwargs.keys() & {"input_ids", "attention_mask"}
    dynamic = case.dynamic or dict.fromkeys(encoders if "input_ids" in encoders else (), source)
    case = replace(case, module=module, inputs=inputs, resized=resized, dynamic=dynamic)
    return _growing_steps(case, Generation(module, Roles.of(inputs[0].kwargs, PAST), (PRESENT,)))


def _static_steps(case: Case, generation: Generation) -> Case:
    """The steps have the example's shapes, and go on while the cache has room."""
    roles, first = generation.roles, dict(case.inputs[0].kwargs)
    width = first[roles.tokens].shape[1]
    filled = generation.following(first, width)[roles.cache]
    if not first[roles.cache].is_initialized:
        first[roles.cache] = map_tensors(torch.zeros_like, filled)
    used = first[roles.positions[0]].max() + 1 if roles.positions else filled.get_seq_length()
    room = (filled.layers[0].keys.shape[TOKEN_AXIS] - int(used)) // width
    calls = [*generation.calls(first, min(STEPS, room), width)]
    return replace(case, inputs=[*calls, *case.inputs[1:]], notes=[*case.notes, _fed(len(calls))])


def _growing_steps(case: Case, generation: Generation) -> Case:
    roles, given = generation.roles, case.inputs[0].kwargs
    cache = generation.following(given, 1)[roles.cache]
    limit = longest_sequence(case.module, decoder=True)

    def prefill(prompt: Arguments, steps: int) -> Iterator[Inputs]:
        batch, width = prompt[roles.tokens].shape[:2]
        width = min(max(width, 3), limit - steps) if limit else max(width, 3)
        arguments = roles.with_past(roles.resized(prompt, max(batch, 2), width), cache, 0)
        return generation.calls(arguments, steps)

    calls = [*prefill(given, STEPS)]
    for prompt in (*case.inputs[1:], *case.resized):
        calls += prefill(prompt.kwargs, 1)
    single = roles.resized(given, 1, 1)
    calls += generation.calls(roles.with_past(single, cache, 0), 1)
    if limit:
        calls.append(Inputs(**roles.with_past(single, cache, limit - 1)))
    # An exporter takes a size of 0 or 1 for a constant, and may take equal sizes for one.
    example = roles.with_past(roles.resized(given, 2, 3), cache, 4)
    call(case.module, example)
    return replace(
        case,
        inputs=[Inputs(**example)],
        resized=calls,
        dynamic=_dimensions(case, roles, limit),
        notes=[*case.notes, _fed(STEPS + 1)],
    )


def _dimensions(case: Case, roles: Roles, limit: int | None) -> dict[str, Any]:
    arguments = case.inputs[0].kwargs
    declared: dict[str, Any] = {}
    for name in arguments:
        if roles.has_rows(arguments, name):
            declared[name] = {**case.dynamic.get(name, {}), 0: BATCH}
    # The limit is on the cached and the new tokens together, so it is tried with a single new one.
    new = Dim("new_tokens", min=1)
    for name in (roles.tokens, *roles.positions):
        declared[name] = {0: BATCH, 1: new} if arguments[name].ndim > 1 else {0: new}
    if roles.mask:
        declared[roles.mask] = {0: BATCH, 1: token_dimension("all_tokens", limit)}
    past = Dim("past_tokens", min=0, max=limit - 1 if limit else None)
    return {**declared, roles.cache: {0: BATCH, TOKEN_AXIS: past}}


def _fed(calls: int) -> str:
    return (
        f"Checked over a prefill and {calls - 1} decoding steps, each on the backend's own cache."
    )
