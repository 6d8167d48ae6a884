"""An encoder-decoder as two models, so that a generation runs its encoder only once."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from transformers import DynamicCache, EncoderDecoderCache

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.sizes import Range
from torch_conformance.sources import ranges
from torch_conformance.sources.decoding.calls import Arguments, Limits, with_each_set
from torch_conformance.sources.decoding.generator import with_generator
from torch_conformance.sources.decoding.modules import (
    CROSS,
    PAST,
    DecoderStep,
    Encoder,
    call_with_cache,
    split_heads,
)
from torch_conformance.sources.front_door import require_same


def encoder_of(case: Case, generates: bool) -> Case:
    def own(inputs: Inputs) -> Inputs:
        return Inputs(**_of_encoder(inputs.kwargs))

    part = replace(case, module=_encoder(case, generates), dynamic=_of_encoder(case.dynamic))
    return with_each_set(part, own)


def decoder_of(case: Case, generates: bool, sizes: Mapping[str, Range]) -> Case:
    """It takes cross-attention's keys and values if the encoder makes them, or else its output."""
    model: Any = case.module
    encoder, main = _encoder(case, generates), model.main_input_name
    source = case.dynamic[main]
    # Tokens keep their number. Frames of sound or patches of an image do not.
    length = source[1] if main == "input_ids" else "encoded" if len(source) > 1 else None
    name, axis = (CROSS, 2) if isinstance(encoder, Encoder) else ("encoder_outputs", 1)
    dynamic = {other: axes for other, axes in case.dynamic.items() if other != main}
    dynamic[name] = {0: ranges.BATCH, **({axis: length} if length else {})}

    @torch.no_grad()
    def encoded(inputs: Inputs) -> Inputs:
        outputs = encoder(**_of_encoder(inputs.kwargs))
        arguments = {other: value for other, value in inputs.kwargs.items() if other != main}
        arguments[name] = outputs[CROSS] if name == CROSS else (outputs[0],)
        if generates:
            del arguments["use_cache"]
            arguments[PAST] = DynamicCache()
        return Inputs(**arguments)

    if not generates:
        return with_each_set(replace(case, dynamic=dynamic, values={}), encoded)
    step = DecoderStep(model, encoder.width if isinstance(encoder, Encoder) else 0).eval()
    part = with_each_set(
        replace(
            with_generator(case, Limits(model, sizes)), module=step, dynamic=dynamic, values={}
        ),
        encoded,
    )
    with torch.no_grad():
        ours = step(**part.inputs[0].kwargs | {PAST: DynamicCache()})["logits"]
        require_same(ours, model(**case.inputs[0].kwargs).logits, "the whole model")
    return part


def _of_encoder(named: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: one for name, one in named.items() if name not in ("decoder_input_ids", "use_cache")
    }


def _encoder(case: Case, generates: bool) -> torch.nn.Module:
    model: Any = case.module
    encoder: torch.nn.Module = model.get_encoder()
    return (generates and _with_projections(model, case.inputs[0].kwargs)) or encoder


@torch.no_grad()
def _with_projections(model: Any, arguments: Arguments) -> Encoder | None:
    """None unless cross-attention's keys and values are linear layers on the encoder's output."""
    states = model.get_encoder()(**_of_encoder(arguments))[0]
    projected: dict[torch.nn.Module, torch.Tensor] = {}

    def record(layer: torch.nn.Module, args: Any, output: torch.Tensor) -> None:
        if args and args[0].shape == states.shape and torch.equal(args[0], states):
            projected[layer] = output

    cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
    others = {name: one for name, one in arguments.items() if name != model.main_input_name}
    with contextlib.ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                hooks.enter_context(layer.register_forward_hook(record))
        call_with_cache(model, cache, {**others, "encoder_outputs": (states,)})

    def maker(cached: Any) -> torch.nn.Module | None:
        fitting = (
            (layer, one) for layer, one in projected.items() if one.numel() == cached.numel()
        )
        return next(
            (
                layer
                for layer, one in fitting
                if torch.equal(split_heads(one, cached.shape[3]), cached)
            ),
            None,
        )

    layers = cache.cross_attention_cache.layers
    if not layers or not all(layer.is_initialized for layer in layers):
        return None
    pairs = [(maker(layer.keys), maker(layer.values)) for layer in layers]
    if any(None in pair for pair in pairs):
        return None
    return Encoder(model.get_encoder(), pairs, layers[0].keys.shape[3], states.shape[-1]).eval()
