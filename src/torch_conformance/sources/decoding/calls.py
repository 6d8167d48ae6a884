"""The calls of a generation: a prefill, then steps that each take the cache of the one before."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from torch_conformance.contracts.case import Case, Inputs, Previous
from torch_conformance.contracts.flattening import Path, leaves, map_tensors, tensors_in
from torch_conformance.core.sizes import Range
from torch_conformance.sources.ranges import longest_sequence
from torch_conformance.tensors.reference.samples import with_targets

Arguments = dict[str, Any]
#: The axis of a cache's tensors that has an entry for each token.
TOKEN_AXIS = 2
_WINDOWS = ("sliding_window", "attention_chunk_size", "window_size")


def tiled(tensor: torch.Tensor, axis: int, size: int) -> torch.Tensor:
    """Cut or repeated to `size` along `axis`."""
    return tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])


def call(module: torch.nn.Module, arguments: Arguments) -> Any:
    """With copies, because a decoder updates the cache that it is given."""
    with torch.no_grad():
        return module(**map_tensors(torch.clone, arguments))


def left_padded(mask: torch.Tensor) -> torch.Tensor:
    """Of the same shape. The first third of its last row is padding."""
    padded = torch.ones_like(mask)
    padded[-1, : mask.shape[1] // 3] = 0
    return padded


def with_each_set(case: Case, change: Callable[[Inputs], Inputs]) -> Case:
    inputs, resized = ([*map(change, sets)] for sets in (case.inputs, case.resized))
    return with_each_sample(replace(case, inputs=inputs, resized=resized), change)


def with_each_sample(case: Case, change: Callable[[Inputs], Inputs]) -> Case:
    def samples() -> Iterator[tuple[Inputs, Any]]:
        assert case.samples is not None
        return ((change(inputs), target) for inputs, target in with_targets(case.samples()))

    return replace(case, samples=samples) if case.samples else case


class Limits:
    """The sizes that a decoder takes, within those that the user asks for."""

    def __init__(
        self, module: torch.nn.Module, asked: Mapping[str, Range], outline: bool = False
    ) -> None:
        self.asked = asked
        #: As in `Source`: no steps are wanted.
        self.outline = outline
        configs = (part.config for part in module.modules() if hasattr(part, "config"))
        config: Any = next(configs, None)
        past = asked.get("past_tokens", (0, None))[1]
        # In an encoder-decoder, the sequence is the encoder's.
        whole = None if getattr(config, "is_encoder_decoder", False) else asked.get("sequence")
        limits = (longest_sequence(module, decoder=True), whole and whole[1], past and past + 1)
        #: Of the cached and the new tokens together.
        self.longest: int | None = min(filter(None, limits), default=None)
        config = (
            config.get_text_config(decoder=True) if hasattr(config, "get_text_config") else config
        )
        #: How many the model was made for, even where that is too many to try. 0 if it is not said.
        self.positions: int = getattr(config, "max_position_embeddings", None) or 0
        spans = (getattr(config, name, None) for name in _WINDOWS)
        #: How far back some layers attend, if that is less than the longest sequence.
        self.window: int | None = next((n for n in spans if isinstance(n, int) and n > 0), None)
        if self.window and self.longest and self.window + 2 > self.longest:
            self.window = None

    def size(self, name: str, wanted: int) -> int:
        low, high = self.asked.get(name, (0, None))
        return max(low, min(wanted, high or wanted))


@dataclass(frozen=True)
class Roles:
    """Which of a decoder's parameters change from step to step. Found by their usual names."""

    tokens: str
    cache: str
    #: It covers the cached tokens and the new ones.
    mask: str | None
    positions: tuple[str, ...]

    @classmethod
    def of(cls, arguments: Arguments, cache: str) -> "Roles":
        names = [name for name, value in arguments.items() if isinstance(value, torch.Tensor)]
        # In an encoder-decoder, the others are the encoder's.
        names = [name for name in names if name.startswith("decoder_")] or names
        names = [name for name in names if not name.startswith("encoder_")]
        mask = next((name for name in names if "mask" in name), None)
        positions = tuple(name for name in names if "pos" in name)
        others = [name for name in names if name != mask and name not in positions]
        return cls("input_ids" if "input_ids" in others else others[0], cache, mask, positions)

    def has_rows(self, arguments: Arguments, name: str) -> bool:
        """Whether this argument is made of tensors with a row for each sequence."""
        tensors = tensors_in(arguments[name]) if name != self.cache else []
        batch = len(arguments[self.tokens])
        return bool(tensors) and all(one.ndim > 1 and len(one) == batch for one in tensors)

    def resized(self, arguments: Arguments, batch: int, width: int) -> Arguments:
        """With other numbers of rows and of new tokens. `with_past` must follow."""
        changed = dict(arguments)
        for name in filter(lambda name: self.has_rows(arguments, name), arguments):
            changed[name] = map_tensors(lambda tensor: tiled(tensor, 0, batch), arguments[name])
        changed[self.tokens] = tiled(changed[self.tokens], 1, width)
        if self.mask:
            own = changed[self.mask][:, -arguments[self.tokens].shape[1] :]
            # A part of a prompt might be all padding.
            changed[self.mask] = own if own.shape[1] == width else own.new_ones(batch, width)
        return changed

    def with_past(self, arguments: Arguments, cache: Any, past: int) -> Arguments:
        """The same tokens, after `past` others. Their cache is `cache`, cut or repeated."""
        batch, width = arguments[self.tokens].shape[:2]
        changed = dict(arguments)
        changed[self.cache] = map_tensors(
            lambda tensor: tiled(tiled(tensor, 0, batch), TOKEN_AXIS, past), cache
        )
        mask = torch.ones(batch, past + width)
        if self.mask:
            new = arguments[self.mask]
            mask = changed[self.mask] = torch.cat([new.new_ones(batch, past), new], 1)
        # Padding takes a place in the cache, but no position.
        by_row = (mask.long().cumsum(1) - 1).clamp(min=0)[:, past:].contiguous()
        for name in self.positions:
            changed[name] = by_row if arguments[name].ndim > 1 else torch.arange(past, past + width)
        return changed


@dataclass(frozen=True)
class Generation:
    """Makes a decoder's calls, choosing each next token as eager PyTorch would."""

    module: torch.nn.Module
    roles: Roles
    #: Where in the outputs the updated cache is.
    present: Path

    def steps(self, first: Arguments, count: int, width: int = 1) -> Iterator[Arguments]:
        """`first`, and `count` more calls of `width` tokens each, with eager's cache in them."""
        yield (arguments := first)
        for _ in range(count):
            yield (arguments := self.following(arguments, width))

    def fed(self, steps: Sequence[Arguments]) -> list[Inputs]:
        """These steps, of which each but the first takes the backend's own cache."""
        previous = {self.roles.cache: Previous(*self.present)}
        return [Inputs(**steps[0]), *(Inputs(**step | previous) for step in steps[1:])]

    def following(self, arguments: Arguments, width: int) -> Arguments:
        """The call after this one, with eager's cache in it."""
        outputs = cache = call(self.module, arguments)
        for key in self.present:
            is_container = isinstance(cache, dict | list | tuple)
            cache = cache[key] if is_container else getattr(cache, str(key))
        roles = self.roles
        following = {**arguments, roles.cache: cache}
        following[roles.tokens] = _next_tokens(arguments[roles.tokens], outputs, width)
        for name in roles.positions:
            following[name] = arguments[name][..., -1:] + torch.arange(1, width + 1)
        if roles.mask:
            mask = arguments[roles.mask]
            if cache.is_compileable:
                # A static cache's mask has a place for every token already.
                places = torch.arange(mask.shape[1]) - cache.get_seq_length()
                following[roles.mask] = mask.masked_fill((places >= 0) & (places < width), 1)
            else:
                following[roles.mask] = torch.cat([mask, mask.new_ones(len(mask), width)], 1)
        return following


def _next_tokens(tokens: torch.Tensor, outputs: Any, width: int) -> torch.Tensor:
    named = (leaf for path, leaf in leaves(outputs) if path[-1:] == ("logits",))
    if (logits := next(named, None)) is not None and not tokens.is_floating_point():
        likeliest = tensors_in(logits)[0].argmax(-1).reshape(len(tokens), -1)
        return tiled(likeliest.flip(1), 1, width).to(tokens.dtype)
    return tiled(tokens.roll(-1, 1), 1, width)
