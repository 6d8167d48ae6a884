"""Checking a transformers decoder as it is deployed: with its cache, over several steps."""

import collections
import copy
import inspect
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch.export import Dim
from transformers import Cache, DynamicCache, PreTrainedModel, StaticCache

from torch_conformance.contracts.case import Case, Inputs, Previous
from torch_conformance.contracts.flattening import Path, leaves, map_tensors, tensors_in
from torch_conformance.core.messages import describe
from torch_conformance.core.sizes import Range
from torch_conformance.sources.decoding.caches import register_caches, with_state_in_tensors
from torch_conformance.sources.decoding.calls import (
    TOKEN_AXIS,
    Arguments,
    Generation,
    Limits,
    Roles,
    call,
    left_padded,
    with_each_sample,
    with_each_set,
)
from torch_conformance.sources.decoding.generator import with_generator
from torch_conformance.sources.decoding.modules import (
    PAST,
    PRESENT,
    DecoderStep,
    ReturningCache,
    StaticStep,
    call_with_cache,
    main_output,
)
from torch_conformance.sources.front_door import NotTheModel, require_same
from torch_conformance.sources.ranges import BATCH, longest_sequence, token_dimension

logger = logging.getLogger(__name__)
STEPS = 4
#: The longest prompt that is run to compare the steps past a window with transformers' own.
LONGEST_PROMPT = 1100
_WRAPPERS = "transformers.integrations.executorch"


def with_decoding_steps(
    case: Case, dynamic: bool, sizes: Mapping[str, Range], outline: bool
) -> Case:
    """Any other model's case comes back as it is. A cache that grows needs `dynamic` shapes."""
    register_caches()
    sets = [*case.inputs, *case.resized]
    if any(
        isinstance(leaf, Previous) for one in sets for _, leaf in leaves((one.args, one.kwargs))
    ):
        return case
    try:
        return _stepped(case, dynamic, Limits(case.module, sizes, outline))
    except NotTheModel:
        raise
    except Exception as error:
        # If it is the model that fails, the reference will say so.
        logger.exception("No decoding steps")
        note = (
            f"Decoding steps were not checked, as they could not be made ({describe(error)}). "
            "To have them checked, write them with Previous(...)."
        )
        return replace(case, notes=[*case.notes, note])


def _stepped(case: Case, dynamic: bool, limits: Limits) -> Case:
    module, first = case.module, case.inputs[0]
    if isinstance(module, DecoderStep):
        generation = Generation(module, Roles.of(first.kwargs, PAST), (PRESENT,))
        return _growing_steps(case, generation, limits)
    if type(module).__module__ == _WRAPPERS and (cache := _wrapped_cache(module)):
        return _from_static_wrapper(_by_name(case), cache)
    given = [one for one in (*first.args, *first.kwargs.values()) if isinstance(one, Cache)]
    if given and isinstance(given[0], DynamicCache | StaticCache):
        return _from_own_cache(_by_name(case), dynamic, limits)
    if not _returns_cache(module, first):
        return case
    return _from_whole_sequences(_by_name(case), limits) if dynamic else _declared_dynamic(case)


def _by_name(case: Case) -> Case:
    names = list(inspect.signature(case.module.forward).parameters)

    def named(inputs: Inputs) -> Inputs:
        return Inputs(**dict(zip(names, inputs.args, strict=False)), **inputs.kwargs)

    return with_each_set(case, named)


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
    model, own = wrapped[0], copy.deepcopy(wrapped[1])
    cache = with_state_in_tensors(own)
    for layer in cache.layers:
        layer.cumulative_length = 0

    def with_cache(inputs: Inputs) -> Inputs:
        given = {name: value for name, value in inputs.kwargs.items() if value is not None}
        return Inputs(**given, **{PAST: cache})

    def library(arguments: Arguments) -> Any:
        inputs = dict(arguments)
        if not own.get_seq_length() and (start := inputs["cache_position"][0]):
            for layer in own.layers:
                layer.cumulative_length = start.clone()
        del inputs["cache_position"]
        return main_output(call_with_cache(model, own, inputs))

    module = StaticStep(model)
    module.training = False
    note = "The wrapper's cache was taken out of its buffers, to be an input and an output."
    flat = with_each_set(replace(case, module=module, notes=[*case.notes, note]), with_cache)
    generation = Generation(module, Roles.of(flat.inputs[0].kwargs, PAST), (PRESENT,))
    return _static_steps(flat, generation, library)


def _from_own_cache(case: Case, dynamic: bool, limits: Limits) -> Case:
    """For a module that is given a cache. Its parameters stay as they are."""
    model = case.module
    name = next(name for name, one in case.inputs[0].kwargs.items() if isinstance(one, Cache))
    own = copy.deepcopy(case.inputs[0].kwargs[name])

    def with_cache(inputs: Inputs) -> Inputs:
        return Inputs(**inputs.kwargs | {name: with_state_in_tensors(inputs.kwargs[name])})

    def library(arguments: Arguments) -> Any:
        return model(**arguments, **{name: own})

    case = with_each_set(case, with_cache)
    first = case.inputs[0].kwargs
    if (present := _place_of_cache(call(model, first))) is None:
        module, present = ReturningCache(model, name), (PRESENT,)
        module.training = False
        case = replace(case, module=module)
    generation = Generation(case.module, Roles.of(first, name), present)
    if isinstance(own, StaticCache):
        return _static_steps(case, generation, library)
    if case.resized:
        return case
    if not dynamic:
        return _declared_dynamic(case)
    own.reset()
    return _growing_steps(case, generation, limits, library)


def _from_whole_sequences(case: Case, limits: Limits) -> Case:
    """For a transformers model that makes its own cache. It gets one as a further input."""
    model: Any = case.module
    parameters = inspect.signature(model.forward).parameters
    own = None

    def prompt(inputs: Inputs) -> Inputs:
        arguments = {
            name: value
            for name, value in inputs.kwargs.items()
            if name != "use_cache" and not isinstance(value, Cache | None)
        }
        tokens = arguments[Roles.of(arguments, PAST).tokens]
        ones = torch.ones(tokens.shape[:2], dtype=torch.long)
        # The prompts of a batch differ in length, where a decoder's start tokens do not.
        for name in () if model.config.is_encoder_decoder else ("attention_mask", "position_ids"):
            if name in parameters:
                arguments.setdefault(name, ones if "mask" in name else ones.cumsum(1) - 1)
        return Inputs(**arguments, **{PAST: DynamicCache()})

    def library(arguments: Arguments) -> Any:
        nonlocal own
        outputs = call_with_cache(model, own, arguments)
        own = next(value for value in outputs.values() if isinstance(value, Cache))
        return main_output(outputs)

    module = DecoderStep(model, window=limits.window)
    module.training = False
    source = {0: BATCH, 1: token_dimension("sequence", longest_sequence(model))}
    encoders = case.inputs[0].kwargs.keys() & {"input_ids", "attention_mask"}
    dynamic = case.dynamic or dict.fromkeys(encoders if "input_ids" in encoders else (), source)
    case = with_generator(replace(case, dynamic=dynamic), limits)
    case = with_each_set(replace(case, module=module), prompt)
    generation = Generation(module, Roles.of(case.inputs[0].kwargs, PAST), (PRESENT,))
    return _growing_steps(case, generation, limits, library)


#: Makes a step as the user would, without the argument for the cache: it keeps its own.
Library = Callable[[Arguments], Any]


def _compared(
    steps: Iterable[Arguments], generation: Generation, library: Library
) -> Iterator[Arguments]:
    """The steps, once each has given the result that it gives on the library's own cache."""
    for arguments in steps:
        ours = call(generation.module, arguments)
        others = {name: one for name, one in arguments.items() if name != generation.roles.cache}
        with torch.no_grad():
            theirs = library(map_tensors(torch.clone, others))
        ours, theirs = tensors_in(ours)[0], tensors_in(theirs)[0]
        if isinstance(generation.module, DecoderStep):
            # The last token is never padding on the left.
            ours, theirs = ours[:, -1], theirs[:, -1]
        require_same(ours, theirs, "steps on transformers' own cache")
        yield arguments


def _static_steps(case: Case, generation: Generation, library: Library) -> Case:
    """The steps have the example's shapes, and go on while the cache has room."""
    roles, first = generation.roles, dict(case.inputs[0].kwargs)
    width = first[roles.tokens].shape[1]
    filled = generation.following(first, width)[roles.cache]
    if not first[roles.cache].is_initialized:
        first[roles.cache] = map_tensors(torch.zeros_like, filled)
    used = first[roles.positions[0]].max() + 1 if roles.positions else filled.get_seq_length()
    windows = [layer.max_cache_len for layer in filled.layers if layer.is_sliding]
    ends = [layer.max_cache_len for layer in filled.layers if not layer.is_sliding]
    ends += [max(windows, default=0) + int(used) + STEPS * width]
    ends += filter(None, [longest_sequence(case.module, decoder=True)])
    ends += [first[roles.mask].shape[1]] if roles.mask else []
    steps = generation.steps(first, max((min(ends) - int(used)) // width, 0), width)
    steps = _compared(steps, generation, library)
    calls = generation.fed([*itertools.islice(steps, STEPS + 1)])
    notes = [*case.notes, _fed(len(calls))]
    if past_window := collections.deque(steps, 2 * STEPS):
        calls += generation.fed([*past_window])
    return replace(case, inputs=[*calls, *case.inputs[1:]], notes=notes)


def _growing_steps(
    case: Case, generation: Generation, limits: Limits, library: Library | None = None
) -> Case:
    roles, given = generation.roles, case.inputs[0].kwargs
    cache = generation.following(given, 1)[roles.cache]
    limit, rows = limits.longest, limits.size("batch", max(len(given[roles.tokens]), 2))

    def prefill(prompt: Arguments, rows: int, width: int, steps: int) -> Arguments:
        width = limits.size("new_tokens", max(min(width, limit - steps), 1) if limit else width)
        return roles.with_past(roles.resized(prompt, rows, width), cache, 0)

    def padded(prompt: Arguments) -> Arguments:
        if not roles.mask or not isinstance(generation.module, DecoderStep):
            return prompt
        return roles.with_past(prompt | {roles.mask: left_padded(prompt[roles.mask])}, cache, 0)

    def chain(first: Arguments, steps: int) -> list[Inputs]:
        steps = 0 if limits.outline else steps
        return generation.fed([*generation.steps(first, steps, limits.size("new_tokens", 1))])

    def width_of(prompt: Arguments) -> int:
        return max(int(prompt[roles.tokens].shape[1]), 3)

    if library and not limits.outline:
        width = min(limits.window, LONGEST_PROMPT) - 1 if limits.window else 0
        first = padded(prefill(given, 2, max(width, 3), 3))
        collections.deque(_compared(generation.steps(first, 3), generation, library), 0)
    calls = chain(padded(prefill(given, rows, width_of(given), STEPS)), STEPS)
    for prompt in (one.kwargs for one in (*case.inputs[1:], *case.resized)):
        calls += chain(prefill(prompt, rows, width_of(prompt), 1), 1)
    single = roles.resized(given, limits.size("batch", 1), limits.size("new_tokens", 1))
    calls += chain(roles.with_past(single, cache, 0), 1)
    if limits.window:
        calls += chain(roles.with_past(single, cache, max(limits.window - 2, 0)), 3)
    if limit:
        calls += chain(roles.with_past(single, cache, limit - limits.size("new_tokens", 1)), 0)
    # An exporter takes a size of 0 or 1 for a constant, and may take equal sizes for one.
    example = roles.resized(given, limits.size("batch", 2), limits.size("new_tokens", 3))
    example = roles.with_past(example, cache, limits.size("past_tokens", 4))
    call(case.module, example)

    positions = limit or limits.positions

    def sample(inputs: Inputs) -> Inputs:
        if tensors_in(inputs.kwargs[roles.cache]):
            return inputs
        rows, width = inputs.kwargs[roles.tokens].shape[:2]
        return Inputs(**prefill(inputs.kwargs, rows, width, 0))

    return replace(
        with_each_sample(case, sample),
        inputs=[Inputs(**example)],
        resized=calls,
        dynamic=_dimensions(case, roles, limit),
        values={
            **dict.fromkeys(roles.positions if positions else (), (0, positions - 1)),
            **case.values,
        },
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
        whole = "decoder_sequence" if roles.mask.startswith("decoder_") else "sequence"
        declared[roles.mask] = {0: BATCH, 1: token_dimension(whole, limit)}
    past = Dim("past_tokens", min=0, max=limit - 1 if limit else None)
    return {**declared, roles.cache: {0: BATCH, TOKEN_AXIS: past}}


def _fed(calls: int) -> str:
    return (
        f"Checked over a prefill and {calls - 1} decoding steps, each on the backend's own cache."
    )
