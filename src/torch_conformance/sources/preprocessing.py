"""Inputs for a transformers model: from its tokenizer or processor, or else from its config."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim

from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe
from torch_conformance.sources import ranges
from torch_conformance.sources.synthetic import pictures, sounds, uniform

Tensors = dict[str, torch.Tensor]
ROWS, TOKENS, IMAGE_SIZE, SAMPLE_RATE = 2, 16, 224, 16_000
SENTENCES = (
    "The night train to Vienna left forty minutes late, so we missed our connection and had to "
    "wait on the platform until dawn.",
    "Is it going to rain?",
    "Heat the oil in a wide pan, add 2 sliced onions, and stir them until they are soft and brown "
    "at the edges.",
    "Paris is in France.",
)
_SPEECH = ("input_values", "input_features")


class Preprocessor:
    """Makes the inputs of one model. `notes` says what it made them with."""

    def __init__(self, model: Any, folder: Path, trust_remote_code: bool) -> None:
        self.notes: list[str] = []
        self._model, self._folder, self._trust = model, folder, trust_remote_code
        self._parameters = inspect.signature(model.forward).parameters
        main = model.main_input_name
        if main not in ("input_ids", "pixel_values", *_SPEECH):
            raise InvalidModel(
                f"{type(model).__name__} takes {main}, and hf: makes inputs only for text, images "
                "and speech. Write a function that returns the model and its inputs"
            )
        # Such as CLIP, which needs both.
        both = hasattr(model, "get_text_features") and hasattr(model, "get_image_features")
        self._has_text = main == "input_ids" or both
        self._has_images = main == "pixel_values" or both
        self._has_speech = main in _SPEECH
        self._has_decoder = (
            model.config.is_encoder_decoder and "decoder_input_ids" in self._parameters
        )
        self._tokenizer = self._processor = None
        if self._has_text or self._has_decoder:
            self._tokenizer = self._load("AutoTokenizer", "tokenizer*.json", "vocab.*")
        if self._has_images or self._has_speech:
            kind = "AutoFeatureExtractor" if self._has_speech else "AutoImageProcessor"
            self._processor = self._load(kind, "*processor_config.json")
        if not self.notes:
            self.notes.append("Its inputs were made from its config.")

    def inputs(self, seed: int, *, tokens: int = TOKENS) -> Tensors:
        """Two rows. The second row of text is padded."""
        made: Tensors = {}
        if self._has_text:
            made |= self._text(seed, tokens)
        if self._has_images:
            made |= self._images(seed)
        if self._has_speech:
            made |= self._speech(seed, seconds=1)
        if self._has_decoder:
            made["decoder_input_ids"] = self._text(seed + 1, TOKENS)["input_ids"]
        return {name: value for name, value in made.items() if name in self._parameters}

    def dimensions(self, inputs: Tensors) -> dict[str, dict[int, Any]]:
        declared: dict[str, dict[int, Any]] = {name: {0: ranges.BATCH} for name in inputs}
        limit = ranges.longest_sequence(self._model, decoder=not self._has_text)
        for name in ("input_ids", "attention_mask", "token_type_ids", "decoder_input_ids"):
            if name in inputs and (self._has_text or name == "decoder_input_ids"):
                declared[name][1] = ranges.token_dimension("sequence", limit)
        longer = self._speech(0, seconds=2) if self._has_speech else {}
        duration = Dim("duration", min=ranges.shortest_waveform(self._model.config))
        for name in longer.keys() & inputs.keys():
            # Whisper's processor pads everything to 30 seconds, so nothing differs there.
            sizes = enumerate(zip(inputs[name].shape, longer[name].shape, strict=True))
            declared[name] |= {axis: duration for axis, (one, other) in sizes if one != other}
        return declared

    def _load(self, kind: str, *patterns: str) -> Any:
        import transformers

        if not any(any(self._folder.glob(pattern)) for pattern in patterns):
            return None
        try:
            loaded = getattr(transformers, kind).from_pretrained(
                self._folder, trust_remote_code=self._trust
            )
        except Exception as error:  # It may need a package or code that the model does not.
            self.notes.append(f"{kind} cannot be used, so its config was: {describe(error)}")
            return None
        self.notes.append(f"Its inputs were made by its {type(loaded).__name__}.")
        return loaded

    def _text(self, seed: int, tokens: int) -> Tensors:
        width = min(tokens, ranges.longest_sequence(self._model) or tokens)
        tokenizer = self._tokenizer
        if tokenizer is None:
            return _token_ids(ranges.text_config(self._model.config), width, seed)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        # On the left, a decoder's padding attends to nothing, and its outputs are undefined.
        tokenizer.padding_side = "right"
        rows = [SENTENCES[(2 * seed + row) % len(SENTENCES)] for row in range(ROWS)]
        # Only a pair of sentences has tokens of the second type.
        paired = seed % 2 == 0 and "token_type_ids" in tokenizer.model_input_names
        pairs = ["Yes."] * ROWS if paired else None
        how = {"padding": "max_length", "truncation": True, "max_length": width}
        return dict(tokenizer(rows, pairs, return_tensors="pt", **how))

    def _images(self, seed: int) -> Tensors:
        config = self._model.config
        config = (
            getattr(config, "vision_config", None) or getattr(config, "encoder", None) or config
        )
        size = getattr(config, "image_size", None) or IMAGE_SIZE
        height, width = (size, size) if isinstance(size, int) else size
        shape = (ROWS, getattr(config, "num_channels", 3), height, width)
        if self._processor is None:
            return {"pixel_values": pictures(shape, seed)}
        images = (255 * pictures(shape, seed, normalised=False)).byte()
        return dict(self._processor(list(images), return_tensors="pt"))

    def _speech(self, seed: int, seconds: int) -> Tensors:
        rate = getattr(self._processor, "sampling_rate", SAMPLE_RATE)
        waves = sounds(ROWS, seconds * rate, rate, seed)
        if self._processor is not None:
            return dict(self._processor([*waves.numpy()], sampling_rate=rate, return_tensors="pt"))
        config = self._model.config
        if self._model.main_input_name == "input_values":
            return {"input_values": waves}
        if not hasattr(config, "num_mel_bins"):
            raise InvalidModel(
                f"{self._folder} has no preprocessor_config.json, which says what features "
                f"{type(self._model).__name__} takes. Save its processor there too"
            )
        shape = (ROWS, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": pictures(shape, seed) / 2}


def _token_ids(config: Any, width: int, seed: int) -> Tensors:
    lengths = torch.tensor([width, max(width // 2 + seed % 2, 1)])
    mask = (torch.arange(width) < lengths[:, None]).long()
    # The lowest ids are special tokens in most vocabularies.
    ids = uniform(mask.shape, config.vocab_size // 10, config.vocab_size - 1, seed).long()

    def special(name: str) -> int | None:
        token = getattr(config, name, None)
        return token if isinstance(token, int) and 0 <= token < config.vocab_size else None

    # BART and CLIP read their result at this token.
    if (end := special("eos_token_id")) is not None:
        ids[torch.arange(ROWS), lengths - 1] = end
    return {"input_ids": ids.where(mask == 1, special("pad_token_id") or 0), "attention_mask": mask}
