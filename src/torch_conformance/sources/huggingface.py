"""`hf:NAME`: a transformers model for text or images, with inputs made from its config."""

import inspect
import json
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.errors import InvalidModel
from torch_conformance.sources import hub
from torch_conformance.sources.synthetic import pictures, uniform

SEEDS = (1, 2)
BATCH, SEQUENCE, IMAGE_SIZE = 2, 16, 224


def load_transformer(name: str, *, trust_remote_code: bool) -> Case:
    local = Path(name).is_absolute()
    folder = Path(name) if local else hub.download(name, hub.CONFIG).parent
    settings = json.loads((folder / hub.CONFIG).read_bytes())
    if not trust_remote_code and _needs_remote_code(settings):
        raise InvalidModel(
            f"{name} needs code from its repository, which was not run. Read it, then give "
            "--trust-remote-code, or `trust_remote_code: true` in matrix.yaml"
        )
    if not local:
        hub.download_weights(name, commit=folder.name)
    module, loading = _model_class(settings, trust_remote_code).from_pretrained(
        # A repository's own code is fetched by its name.
        name if trust_remote_code else folder,
        dtype=torch.float32,
        trust_remote_code=trust_remote_code,
        output_loading_info=True,
    )
    origin = name if local else f"{name} at commit {folder.name[:12]}"
    notes = [f"{type(module).__name__} with the weights of {origin}."]
    if missing := sorted(loading["missing_keys"]):
        notes.append(f"{len(missing)} weights are not in it and are seeded, such as {missing[0]}.")
    sets = [_inputs(module, seed) for seed in SEEDS]
    if "use_cache" in sets[0]:
        notes.append("Called with use_cache=False: a Cache object is no tensor to compare.")
    dynamic = {
        key: {0: "batch", 1: "sequence"} if value.ndim == 2 else {0: "batch"}
        for key, value in sets[0].items()
        if isinstance(value, torch.Tensor)
    }
    return Case(module.eval(), [Inputs(**one) for one in sets], dynamic, notes=notes)


def _needs_remote_code(settings: dict[str, Any]) -> bool:
    from transformers import CONFIG_MAPPING

    own_classes = "auto_map" in settings and settings.get("model_type") not in CONFIG_MAPPING
    return own_classes or _names_kernel(settings)


def _names_kernel(settings: dict[str, Any]) -> bool:
    """An implementation written as `owner/name` is a kernel that transformers would download."""
    return any(
        ("_implementation" in key and "/" in str(value))
        or (isinstance(value, dict) and _names_kernel(value))
        for key, value in settings.items()
    )


def _model_class(settings: dict[str, Any], trust_remote_code: bool) -> Any:
    """The class that the weights were saved from, so that its head is checked too."""
    import transformers

    saved_from = (settings.get("architectures") or ["AutoModel"])[0]
    own = settings.get("auto_map", {}) if trust_remote_code else {}
    for auto_class, reference in own.items():
        if auto_class.startswith("AutoModel") and reference.endswith(f".{saved_from}"):
            return getattr(transformers, auto_class)
    return getattr(transformers, saved_from, transformers.AutoModel)


def _inputs(module: Any, seed: int) -> dict[str, Any]:
    config, main = module.config, module.main_input_name
    parameters = inspect.signature(module.forward).parameters
    if main not in ("input_ids", "pixel_values"):
        raise InvalidModel(
            f"{type(module).__name__} takes {main}, and hf: makes inputs only for text and images. "
            "Write a function that returns the model and its inputs"
        )
    # Such as CLIP, which needs both.
    two_towers = hasattr(module, "get_text_features") and hasattr(module, "get_image_features")
    inputs: dict[str, Any] = {}
    if main == "input_ids" or two_towers:
        inputs["input_ids"], inputs["attention_mask"] = _tokens(_text_config(config), seed)
    if main == "pixel_values" or two_towers:
        inputs["pixel_values"] = _pixels(config, seed)
    if config.is_encoder_decoder and "decoder_input_ids" in parameters:
        inputs["decoder_input_ids"] = _tokens(_text_config(config), seed + 100)[0]
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    if hasattr(_text_config(config), "use_cache") and ("use_cache" in parameters or takes_any):
        inputs["use_cache"] = False
    return {key: value for key, value in inputs.items() if key in parameters or key == "use_cache"}


def _text_config(config: Any) -> Any:
    return getattr(config, "text_config", None) or getattr(config, "decoder", None) or config


def _tokens(config: Any, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A full row and a padded one, and their attention mask."""
    positions = getattr(config, "max_position_embeddings", None) or -1
    # RoBERTa's positions start at 2.
    width = min(SEQUENCE, positions - 2) if positions > 4 else SEQUENCE
    lengths = torch.tensor([width, max(width // 2 + seed % 2, 1)])
    mask = (torch.arange(width) < lengths[:, None]).long()
    # The lowest ids are special tokens in most vocabularies.
    ids = uniform(mask.shape, config.vocab_size // 10, config.vocab_size - 1, seed).long()

    def special(name: str) -> int | None:
        token = getattr(config, name, None)
        return token if isinstance(token, int) and 0 <= token < config.vocab_size else None

    # BART and CLIP read their result at this token.
    if (end := special("eos_token_id")) is not None:
        ids[torch.arange(BATCH), lengths - 1] = end
    return ids.where(mask == 1, special("pad_token_id") or 0), mask


def _pixels(config: Any, seed: int) -> torch.Tensor:
    config = getattr(config, "vision_config", None) or getattr(config, "encoder", None) or config
    size = getattr(config, "image_size", None) or IMAGE_SIZE
    height, width = (size, size) if isinstance(size, int) else size
    return pictures((BATCH, getattr(config, "num_channels", 3), height, width), seed)
