"""Inputs for a transformers model: from its tokenizer or processor, or else from its config."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy
import torch
from PIL import Image
from torch.export import Dim

from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe
from torch_conformance.sources import ranges
from torch_conformance.sources.data import Data, Kind, read_image, read_sound
from torch_conformance.sources.synthetic import pictures, sounds, uniform

Tensors = dict[str, torch.Tensor]
Dimensions = dict[str, dict[int, Any]]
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
_TOKENIZER_FILES = ("tokenizer*.json", "vocab.*")


class Preprocessor:
    """Makes the inputs of one model. `notes` says what it made them with."""

    def __init__(self, model: Any, folder: Path, trust_remote_code: bool) -> None:
        self.notes: list[str] = []
        self._model, self._folder, self._trust = model, folder, trust_remote_code
        self._parameters = set(inspect.signature(model.forward).parameters)
        main = model.main_input_name
        if main not in ("input_ids", "pixel_values", *_SPEECH):
            raise InvalidModel(
                f"{type(model).__name__} takes {main}, and hf: makes inputs only for text, images "
                "and speech. Write a function that returns the model and its inputs"
            )
        # Such as CLIP, which scores any number of texts against any number of images.
        both = hasattr(model, "get_text_features") and hasattr(model, "get_image_features")
        self._has_text = main == "input_ids" or both
        self._has_images = main == "pixel_values" or both
        self._has_speech = main in _SPEECH
        self._image_rows = "images" if both else "batch"
        self._longest = ranges.longest_sequence(model)
        self._tokenizer, self._processor = self._tools()
        made_by = [type(tool).__name__ for tool in (self._tokenizer, self._processor) if tool]
        self.notes.append(f"Its inputs were made by its {' and '.join(made_by) or 'config'}.")
        self._side = self._side_range() if self._has_images and self._processor else None
        self.has_decoder = self._needs_decoder_inputs()

    def inputs(self, seed: int, *, tokens: int = TOKENS, small: bool = False) -> Tensors:
        """Two rows, the second of them padded. Images are `small` only if their size may vary."""
        made = self._own_inputs(seed, tokens, small)
        if self.has_decoder:
            made["decoder_input_ids"] = self._text(seed + 1, TOKENS)["input_ids"]
        return made

    def other_sizes(self) -> list[Tensors]:
        """Inputs that cutting and repeating the examples would not give."""
        return [self._taken(self._processed([_picture(480, 640, 3)]))] if self._side else []

    def dimensions(self, inputs: Tensors) -> Dimensions:
        declared: Dimensions = {name: {0: ranges.BATCH} for name in inputs}
        for name in inputs.keys() & {"input_ids", "attention_mask", "token_type_ids"}:
            if self._has_text:
                declared[name][1] = ranges.token_dimension("sequence", self._longest)
        if self.has_decoder:
            limit = ranges.longest_sequence(self._model, decoder=True)
            declared["decoder_input_ids"][1] = ranges.token_dimension("decoder_sequence", limit)
        for name in inputs.keys() & {"pixel_values", "pixel_mask"}:
            declared[name] = {0: Dim(self._image_rows, min=1)}
            if self._side:
                declared[name] |= ranges.image_dimensions(inputs[name].ndim, self._side)
        if not self._has_speech:
            return declared
        longer = self._speech(0, seconds=2)
        duration = Dim("duration", min=ranges.shortest_waveform(self._model.config))
        for name in longer.keys() & inputs.keys():
            # Whisper's processor pads everything to 30 seconds, so nothing differs there.
            sizes = enumerate(zip(inputs[name].shape, longer[name].shape, strict=True))
            declared[name] |= {
                axis: duration for axis, (one, other) in sizes if axis and one != other
            }
        return declared

    def samples(self, data: Data) -> Callable[[], Iterator[Tensors]]:
        makers: dict[Kind, Callable[[Any, Data], Tensors]] = {}
        if self._has_text and self._tokenizer:
            makers["lines of text"] = self._text_sample
        if self._has_images and self._processor:
            makers["images"] = self._image_sample
        if self._has_speech and self._processor:
            makers["WAV files"] = self._speech_sample
        if not makers:
            raise InvalidModel(
                "--data is prepared by the model's tokenizer or processor, and it has none that "
                "loads. Save one beside its config"
            )
        kind, items, note = data.find(*makers)
        self.notes.append(note)
        rows = self._image_rows if kind == "images" else "batch"
        example = self.inputs(1)

        def made() -> Iterator[Tensors]:
            for batch in data.batches(items, ROWS, rows):
                own = self._taken(makers[kind](batch, data))
                if self.has_decoder:
                    own["decoder_input_ids"] = self._answer(own, data)
                yield example | own

        return made

    def save(self, folder: Path) -> None:
        # Loaded anew, or a tokenizer would be saved with the padding and length of its last call.
        for tool in (self._model.config, *filter(None, self._tools())):
            tool.save_pretrained(folder)

    def _tools(self) -> tuple[Any, Any]:
        kind = "AutoFeatureExtractor" if self._has_speech else "AutoImageProcessor"
        processes = self._has_images or self._has_speech
        processor = self._load(kind, "*processor_config.json") if processes else None
        return self._load("AutoTokenizer", *_TOKENIZER_FILES), processor

    def _load(self, kind: str, *patterns: str) -> Any:
        import transformers

        if not any(any(self._folder.glob(pattern)) for pattern in patterns):
            return None
        try:
            return getattr(transformers, kind).from_pretrained(
                self._folder, trust_remote_code=self._trust
            )
        except Exception as error:  # It may need a package or code that the model does not.
            self.notes.append(f"{kind} cannot be loaded, and is not shipped: {describe(error)}")
            return None

    def _own_inputs(self, seed: int, tokens: int, small: bool) -> Tensors:
        made: Tensors = {}
        if self._has_text:
            made |= self._text(seed, tokens)
        if self._has_images:
            made |= self._images(seed, small)
        if self._has_speech:
            made |= self._speech(seed, seconds=1)
        return self._taken(made)

    def _taken(self, made: Any) -> Tensors:
        return {name: value for name, value in made.items() if name in self._parameters}

    def _accepts(self, inputs: Tensors) -> bool:
        with contextlib.suppress(Exception), torch.no_grad():
            self._model(**self._taken(inputs))
            return True
        return False

    def _needs_decoder_inputs(self) -> bool:
        """BART's classifier makes its own from the text, and any others would change its answer."""
        if not self._model.config.is_encoder_decoder or "decoder_input_ids" not in self._parameters:
            return False
        return self._model.can_generate() or not self._accepts(self._own_inputs(1, TOKENS, True))

    @torch.no_grad()
    def _answer(self, inputs: Tensors, data: Data) -> torch.Tensor:
        """What the decoder is given as it answers a sample: the model's own tokens."""
        ids = self._text(1, TOKENS)["input_ids"][:1].expand(len(next(iter(inputs.values()))), -1)
        if self._model.can_generate():
            how = {"do_sample": False, "num_beams": 1, "return_dict_in_generate": True}
            ids = self._model.generate(**inputs, max_new_tokens=ids.shape[1] - 1, **how).sequences
        width = data.size("decoder_sequence", ids.shape[1], min(TOKENS, self._longest or TOKENS))
        return ids[:, torch.arange(width).clamp(max=ids.shape[1] - 1)]

    def _text(self, seed: int, tokens: int) -> Tensors:
        width = min(tokens, self._longest or tokens)
        if self._tokenizer is None:
            return _token_ids(ranges.text_config(self._model.config), width, seed)
        rows = [SENTENCES[(2 * seed + row) % len(SENTENCES)] for row in range(ROWS)]
        # Only a pair of sentences has tokens of the second type.
        paired = seed % 2 == 0 and "token_type_ids" in self._tokenizer.model_input_names
        return self._tokenized(rows, paired, padding="max_length", max_length=width)

    def _tokenized(self, rows: list[str], paired: bool, **how: Any) -> Tensors:
        tokenizer = self._tokenizer
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        # On the left, a decoder's padding has undefined outputs. Decoding steps define and test it.
        tokenizer.padding_side = "right"
        pairs = ["Yes."] * len(rows) if paired else None
        return dict(tokenizer(rows, pairs, return_tensors="pt", truncation=True, **how))

    def _text_sample(self, rows: list[str], data: Data) -> Tensors:
        own = self._tokenized(rows, False, padding=True, max_length=self._longest)
        example = min(TOKENS, self._longest or TOKENS)
        width = data.size("sequence", own["input_ids"].shape[1], example)
        return self._tokenized(rows, False, padding="max_length", max_length=width)

    def _side_range(self) -> tuple[int, int | None] | None:
        """Of an image's height and width, where both the processor and the model let them vary."""
        wide, wider = (self._processed([_picture(40, n, 0)])["pixel_values"] for n in (80, 120))
        if wide.shape == wider.shape or wide.ndim != 4 or self._has_text:
            return None
        longest = wide.shape[-1] if wide.shape[-1] == wider.shape[-1] else None
        for side in (ranges.SHORTEST_SIDE << doubled for doubled in range(4)):
            if self._accepts(self._processed([_picture(side, 2 * side, 0)], do_resize=False)):
                return side, longest
        return None

    def _images(self, seed: int, small: bool) -> Tensors:
        if small and self._side:
            side = self._side[0]
            first, second = (_picture(2 * side, 3 * side, seed + row) for row in (0, 10))
            if "pixel_mask" in self._processed([first], do_resize=False):
                second = second.crop((0, 0, 2 * side, side + side // 2))
            return self._processed([first, second], do_resize=False)
        config = self._model.config
        config = (
            getattr(config, "vision_config", None) or getattr(config, "encoder", None) or config
        )
        size = getattr(config, "image_size", None) or IMAGE_SIZE
        height, width = (size, size) if isinstance(size, int) else size
        shape = (ROWS, getattr(config, "num_channels", 3), height, width)
        if self._processor is None:
            return {"pixel_values": pictures(shape, seed)}
        return self._processed(list((255 * pictures(shape, seed, normalised=False)).byte()))

    def _processed(self, images: Sequence[Any], **how: Any) -> Tensors:
        return dict(self._processor(images, return_tensors="pt", **how))

    def _image_sample(self, files: list[Path], data: Data) -> Tensors:
        images = [*map(read_image, files)]
        if not self._side:
            return self._processed(images)
        own = self._processed(images[:1])["pixel_values"].shape[-2:]
        example = own if data.dynamic else self._images(1, False)["pixel_values"].shape[-2:]
        height, width = map(data.size, ("height", "width"), own, example)
        if len(images) == 1 and own == (height, width):
            return self._processed(images)
        return self._processed([one.resize((width, height)) for one in images], do_resize=False)

    def _speech(self, seed: int, seconds: int) -> Tensors:
        rate = getattr(self._processor, "sampling_rate", SAMPLE_RATE)
        waves = sounds(ROWS, seconds * rate, rate, seed)
        if self._processor is not None:
            return self._heard([*waves.numpy()])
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

    def _heard(self, waves: Sequence[Any]) -> Tensors:
        rate = self._processor.sampling_rate
        return dict(self._processor(waves, sampling_rate=rate, return_tensors="pt"))

    def _speech_sample(self, files: list[Path], data: Data) -> Tensors:
        rate, main = self._processor.sampling_rate, self._model.main_input_name
        waves = [read_sound(file, rate) for file in files]
        length = max(map(len, waves))
        if main == "input_values":
            length = data.size("duration", length, rate)
        elif not data.dynamic and self._speech(0, 1)[main].shape != self._speech(0, 2)[main].shape:
            length = rate
        return self._heard(
            [numpy.pad(one[:length], (0, max(length - len(one), 0))) for one in waves]
        )


def _picture(height: int, width: int, seed: int) -> Image.Image:
    values = 255 * pictures((3, height, width), seed, normalised=False)
    return Image.fromarray(values.byte().permute(1, 2, 0).numpy())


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
