"""Greedy generation with the shipped model, with numpy and its runtime alone.

    inputs = tokenizer(["Once upon a time"], return_tensors="np")
    ids = Generator(folder).generate(**inputs, max_new_tokens=20)

The ids are those of transformers' `generate(do_sample=False, num_beams=1)`. As there, pad the
prompts of a model that has no encoder on the left.
"""

import json
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
#: What is obeyed in generation_config.json. Each is also a keyword of `generate`.
SETTINGS = (
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "language", "task"),
    *("forced_bos_token_id", "forced_eos_token_id", "min_length", "min_new_tokens"),
    *("repetition_penalty", "no_repeat_ngram_size", "bad_words_ids"),
    *("suppress_tokens", "begin_suppress_tokens"),
)
#: An encoder-decoder's own tokens. Its `input_ids` are the encoder's.
DECODER_IDS = "decoder_input_ids"


class Generator:
    def __init__(
        self, folder: Path | str = HERE, settings: Mapping[str, Any] | None = None
    ) -> None:
        """`settings` are for the runtime, as in run.py."""
        folder = Path(folder)
        model = runpy.run_path(str(folder / "run.py"))["Model"]
        self.decoder = model(folder, settings)
        self.encoder = (
            model(folder / "encoder", settings) if (folder / "encoder").is_dir() else None
        )
        self.config = json.loads((folder / "generation_config.json").read_bytes())
        self.is_whisper = (
            json.loads((folder / "config.json").read_bytes())["model_type"] == "whisper"
        )

    def generate(self, *, max_new_tokens: int = 20, **inputs: Any) -> Any:
        """One row of ids for each row of the inputs."""
        config = self.config | {name: inputs.pop(name) for name in SETTINGS if name in inputs}
        config = {name: value for name, value in config.items() if value is not None}
        config["max_new_tokens"] = max_new_tokens
        taken = {*_inputs_of(self.decoder), *_inputs_of(self.encoder)}
        if unknown := inputs.keys() - taken - {"attention_mask", "token_type_ids"}:
            raise TypeError(f"generate() does not take {', '.join(sorted(unknown))}")
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        if "input_ids" in arrays:
            pad = config.get("pad_token_id", -1)
            is_token = (arrays["input_ids"] != pad) | (pad in _listed(config, "eos_token_id"))
            arrays.setdefault("attention_mask", is_token.astype(np.int64))
        if self.is_whisper:
            return self._transcribed(arrays, config)
        steps = self._steps(arrays)
        if DECODER_IDS not in taken:
            return _greedy(steps, arrays["input_ids"], config)
        start = np.full(
            (steps.rows, 1), config.get("decoder_start_token_id", config.get("bos_token_id"))
        )
        prompt = arrays.get(DECODER_IDS, start)
        return _greedy(
            steps, np.hstack([start, prompt]) if (prompt[:, :1] != start).all() else prompt, config
        )

    def _steps(self, arrays: Mapping[str, Any]) -> "Steps":
        encoded = _run(self.encoder, arrays) if self.encoder else {}
        if "last_hidden_state" in encoded:
            encoded["encoder_outputs.0"] = encoded["last_hidden_state"]
        return Steps(self.decoder, {**arrays, **encoded})

    def _transcribed(self, arrays: Mapping[str, Any], config: Mapping[str, Any]) -> Any:
        """Whisper leaves out its prompt and its end token."""
        steps = self._steps(arrays)
        prompt = arrays[DECODER_IDS] if DECODER_IDS in arrays else _whisper_prompt(steps, config)
        rows = []
        for at, row in enumerate(_greedy(steps, prompt, config)[:, prompt.shape[1] :]):
            row = row[np.isin(row, _listed(config, "eos_token_id")).cumsum() == 0]
            # Two timestamps end a segment. What follows the last one is decoded again from there.
            first_time = config.get("no_timestamps_token_id", np.inf) + 1
            is_time = row >= first_time
            ends = np.flatnonzero(is_time[:-1] & is_time[1:])
            if len(ends) and list(is_time[-2:]) != [False, True]:
                features = arrays["input_features"][at : at + 1]
                row, seek = row[: ends[-1] + 2], 2 * (row[ends[-1]] - first_time)
                left = config.get("frames_left", features.shape[-1]) - seek
                if seek and left > 0:
                    later = np.pad(features[..., seek:], ((0, 0), (0, 0), (0, seek)))
                    rest = {"input_features": later, DECODER_IDS: prompt[at : at + 1]}
                    row = np.append(row, self._transcribed(rest, {**config, "frames_left": left}))
            rows.append(row)
        width, pad = max(map(len, rows)), config["pad_token_id"]
        return np.array([np.pad(row, (0, width - len(row)), constant_values=pad) for row in rows])


class Steps:
    """The calls of one generation. Each is given the cache that the one before it returned."""

    def __init__(self, decoder: Any, arrays: Mapping[str, Any]) -> None:
        self.decoder, self.feed, self.cached = decoder, dict(arrays), 0
        self.rows = len(next(iter(arrays.values())))
        self.has_encoder = DECODER_IDS in _inputs_of(decoder)
        self.prompt_mask = np.ones((self.rows, 0)) if self.has_encoder else arrays["attention_mask"]
        declared = {one["name"]: one for one in decoder.signature["inputs"]}
        for name in decoder.signature["feedback"]:
            _, heads, _, width = declared[name]["shape"]
            self.feed[name] = np.zeros((self.rows, heads, 0, width), declared[name]["dtype"])
        self.tokens = DECODER_IDS if self.has_encoder else "input_ids"
        size = declared[self.tokens]["shape"][1]
        self.most_at_once = size if isinstance(size, int) else decoder.signature["ranges"][size][1]

    def logits(self, ids: Any) -> Any:
        """For the token after `ids`, which continue those of the last call."""
        total = ids.shape[1]
        while self.cached < total:
            start, self.cached = self.cached, min(total, self.cached + (self.most_at_once or total))
            self.feed[self.tokens] = ids[:, start : self.cached]
            if not self.has_encoder:
                added = np.ones((self.rows, total - self.prompt_mask.shape[1]), np.int64)
                mask = np.hstack([self.prompt_mask, added])[:, : self.cached]
                positions = (mask.cumsum(1) - 1) * mask
                self.feed |= {"attention_mask": mask, "position_ids": positions[:, start:]}
                # After padding on the right, transformers counts on from the padding's position.
                if start >= self.prompt_mask.shape[1]:
                    self.feed["position_ids"] = self.last_position + 1
                self.last_position: Any = self.feed["position_ids"][:, -1:]
            outputs = _run(self.decoder, self.feed)
            self.feed |= {to: outputs[of] for to, of in self.decoder.signature["feedback"].items()}
            self.last_logits = outputs["logits"][:, -1]
        return self.last_logits.astype(np.float32)


def _inputs_of(model: Any) -> list[str]:
    return [one["name"] for one in model.signature["inputs"]] if model else []


def _run(model: Any, arrays: Mapping[str, Any]) -> Any:
    return model.run({name: arrays[name] for name in _inputs_of(model) if name in arrays})


def _listed(config: Mapping[str, Any], name: str) -> list[int]:
    return [int(token) for token in np.ravel(config.get(name, []))]


def _greedy(steps: Steps, ids: Any, config: Mapping[str, Any]) -> Any:
    ends, prompt = _listed(config, "eos_token_id"), ids.shape[1]
    padding = (steps.prompt_mask.cumsum(1) == 0).sum(1)
    done = np.zeros(len(ids), bool)
    while ids.shape[1] < prompt + config["max_new_tokens"] and not done.all():
        scores = steps.logits(ids)
        for row, own, skipped in zip(scores, ids, padding, strict=True):
            _constrain(row, own, prompt, skipped, config)
        tokens = np.where(done, config.get("pad_token_id", [*ends, 0][0]), scores.argmax(1))
        ids = np.hstack([ids, tokens[:, None]])
        done |= np.isin(tokens, ends)
    return ids


def _constrain(scores: Any, ids: Any, prompt: int, padding: int, config: Mapping[str, Any]) -> None:
    """transformers' logits processors, in its order, on one row."""
    length, ends = len(ids), _listed(config, "eos_token_id")

    def ban(tokens: Any) -> None:
        scores[[token for token in tokens if token < len(scores)]] = -np.inf

    if (penalty := config.get("repetition_penalty", 1)) != 1:
        seen = scores[ids[padding:]]
        scores[ids[padding:]] = np.where(seen < 0, seen * penalty, seen / penalty)
    if 0 < (size := config.get("no_repeat_ngram_size", 0)) <= length:
        ngrams = np.lib.stride_tricks.sliding_window_view(ids, size)
        ban(ngrams[(ngrams[:, :-1] == ids[length + 1 - size :]).all(1), -1])
    for *before, last in config.get("bad_words_ids", ()):
        if len(before) < length and list(ids[length - len(before) :]) == before:
            ban([last] if before or last not in ends else [])
    least = config.get("min_new_tokens")
    if length < (config.get("min_length", 0) if least is None else prompt + least):
        ban(ends)
    for name, at in (("forced_bos", 1), ("forced_eos", prompt + config["max_new_tokens"] - 1)):
        if length == at and (forced := _listed(config, f"{name}_token_id")):
            scores[:] = -np.inf
            scores[forced] = 0
    ban(config.get("suppress_tokens", ()))
    if length == prompt + (prompt == 1 and "forced_bos_token_id" in config):
        ban(config.get("begin_suppress_tokens", ()))


def _whisper_prompt(steps: Steps, config: Mapping[str, Any]) -> Any:
    """The start, the language, the task and "no timestamps", as far as the model has them."""
    start = np.full((steps.rows, 1), config["decoder_start_token_id"])
    language, task = config.get("language"), config.get("task")
    forced = () if language or task else config.get("forced_decoder_ids", ())
    spoken, *rest = [token for _, token in forced] or [None]
    if language:
        spoken = config["lang_to_id"][f"<|{language.strip('<|>')}|>"]
    elif spoken is None and "lang_to_id" in config:
        languages = np.array(sorted(config["lang_to_id"].values()))
        spoken = languages[steps.logits(start)[:, languages].argmax(1), None]
    if (language or task) and "task_to_id" in config:
        rest.append(config["task_to_id"][task or "transcribe"])
    tokens = [start, *(np.full_like(start, one) for one in (spoken, *rest) if one is not None)]
    if (untimed := config.get("no_timestamps_token_id")) not in (None, tokens[-1][0, 0]):
        tokens.append(np.full_like(start, untimed))
    return np.hstack(tokens)
