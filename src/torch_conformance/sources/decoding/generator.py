"""Putting generate.py in a shipped folder, and comparing its ids with transformers'."""

import copy
import functools
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy
import torch
from transformers import GenerationMixin, LogitsProcessorList

from torch_conformance.contracts.case import Case
from torch_conformance.core.messages import one_line
from torch_conformance.sources.decoding import generate
from torch_conformance.sources.decoding.calls import Arguments, Limits, left_padded, tiled
from torch_conformance.sources.front_door import ROUNDING
from torch_conformance.tensors.reference.domain import domain_of, with_sizes

SCRIPT = "generate.py"
NEW_TOKENS = 8
#: What would change transformers' greedy ids, and is not in generate.py. Each with its "off".
UNSUPPORTED = {
    **dict.fromkeys(("guidance_scale", "encoder_repetition_penalty"), 1),
    **dict.fromkeys(("sequence_bias", "encoder_no_repeat_ngram_size", "watermarking_config"), 0),
    **dict.fromkeys(("exponential_decay_length_penalty", "stop_strings", "token_healing"), 0),
    **dict.fromkeys(("return_timestamps", "no_speech_threshold", "force_words_ids"), 0),
}
_RUN = """
import runpy, sys, numpy
generator = runpy.run_path(sys.argv[1])["Generator"]()
ids = generator.generate(**numpy.load(sys.argv[2]), max_new_tokens=int(sys.argv[4]))
numpy.save(sys.argv[3], ids)
"""


def with_generator(case: Case, limits: Limits) -> Case:
    """For the case of a whole transformers model, whose steps are about to be made."""
    model: Any = case.module
    if not model.can_generate():
        return case
    if reason := _obstacle(model, case.inputs[0].kwargs, limits):
        return replace(case, notes=[*case.notes, f"It is shipped with no {SCRIPT}: {reason}."])
    of_encoder = model.config.is_encoder_decoder
    names = domain_of(case, dynamic=True).ranges if of_encoder else {}
    bounded = with_sizes(case, {name: span for name, span in limits.asked.items() if name in names})
    taken = (model.main_input_name, "attention_mask")
    prompt = {name: one for name, one in bounded.inputs[0].kwargs.items() if name in taken}
    # Whisper's prompt has up to four tokens.
    room = limits.longest or sys.maxsize
    count = max(min(NEW_TOKENS, room - 4, room // 2), 1)
    if not of_encoder:
        ids = tiled(prompt["input_ids"], 0, limits.size("batch", 2))[:, : room - count]
        prompt = {"input_ids": ids, "attention_mask": left_padded(torch.ones_like(ids))}

    def save(folder: Path) -> None:
        (case.save_files or model.config.save_pretrained)(folder)
        _generation_config(model).to_json_file(folder / "generation_config.json")
        shutil.copyfile(generate.__file__, folder / SCRIPT)

    check = functools.partial(_check_ids, model, prompt, count)
    return replace(case, save_files=save, check_folder=check)


def _obstacle(model: Any, example: Arguments, limits: Limits) -> str | None:
    config, main = model.generation_config, model.main_input_name
    if (
        type(model).generate is not GenerationMixin.generate
        and model.config.model_type != "whisper"
    ):
        return f"{type(model).__name__} generates in a way of its own"
    if own := [
        name for name, off in UNSUPPORTED.items() if getattr(config, name, None) not in (None, off)
    ]:
        return f"its generation config sets {', '.join(own)}"
    known = (main, "attention_mask", "position_ids", generate.DECODER_IDS)
    tensors = {name for name, value in example.items() if isinstance(value, torch.Tensor)}
    if main not in tensors or tensors - set(known):
        return f"its inputs are not {main} and a mask"
    if limits.size("new_tokens", 1) > 1 or limits.size("past_tokens", 0) > 0:
        return "--size leaves out the first step, or steps of one token"
    return None


def _generation_config(model: Any) -> Any:
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    config = copy.deepcopy(model.generation_config)
    if isinstance(language := getattr(config, "language", None), str):
        config.language = TO_LANGUAGE_CODE.get(language.lower(), language.lower())
    if getattr(config, "forced_decoder_ids", None) is None:
        config.forced_decoder_ids = getattr(model.config, "forced_decoder_ids", None)
    return config


def _check_ids(model: Any, prompt: Arguments, count: int, folder: Path, narrow: bool) -> None:
    """A row may part from transformers' at a tie. In a `narrow` file, any two tokens may be one."""
    if not (folder / SCRIPT).is_file():
        # A folder from a release that wrote none.
        return
    ours = _shipped_ids(folder, prompt, count)
    theirs, scores = _library_ids(model, prompt, count)
    parted = False
    for row, (own, expected) in enumerate(zip(ours, theirs, strict=True)):
        pairs = enumerate(zip(own, expected, strict=False))
        if (at := next((at for at, (a, b) in pairs if a != b), None)) is not None:
            parted = at in scores and _could_be_chosen(scores[at][row], own[at], narrow)
            if not parted:
                break
    else:
        if parted or len(ours[0]) == len(theirs[0]) or narrow:
            return
    raise AssertionError(f"{SCRIPT} gives the ids {ours}, and transformers gives {theirs}")


def _could_be_chosen(scores: torch.Tensor, token: int, narrow: bool) -> bool:
    behind = float(scores.max() - scores[token])
    return (
        behind < torch.inf
        if narrow
        else behind <= ROUNDING * float(scores[scores.isfinite()].std())
    )


def _shipped_ids(folder: Path, prompt: Arguments, count: int) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        given, made = Path(scratch, "inputs.npz"), Path(scratch, "ids.npy")
        numpy.savez(given, **{name: tensor.numpy() for name, tensor in prompt.items()})
        command = [sys.executable, "-B", "-c", _RUN, folder / SCRIPT, given, made, count]
        done = subprocess.run(
            [*map(str, command)], capture_output=True, errors="replace", check=False
        )
        if done.returncode:
            last_line = one_line(done.stderr.strip().rpartition("\n")[2])
            raise AssertionError(f"the shipped {SCRIPT} fails: {last_line}")
        return numpy.load(made).tolist()


def _library_ids(model: Any, prompt: Arguments, count: int) -> tuple[Any, dict[int, Any]]:
    """The ids, and by their column the scores that each was chosen from."""
    scores: dict[int, torch.Tensor] = {}

    def record(ids: torch.Tensor, these: torch.Tensor) -> torch.Tensor:
        scores.setdefault(ids.shape[1], these.clone())
        return these

    inputs = {
        name: one.to(model.device, model.dtype if one.is_floating_point() else None)
        for name, one in prompt.items()
    }
    greedy = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}
    ids = model.generate(
        **inputs, **greedy, max_new_tokens=count, logits_processor=LogitsProcessorList([record])
    )
    left_out = min(scores) if model.config.model_type == "whisper" else 0
    return getattr(ids, "sequences", ids).tolist(), {at - left_out: x for at, x in scores.items()}
