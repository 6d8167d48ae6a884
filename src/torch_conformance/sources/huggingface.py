"""`hf:NAME`: a transformers model for text, images or speech."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.sizes import Range
from torch_conformance.sources import hub, ranges
from torch_conformance.sources.data import Data
from torch_conformance.sources.decoding.parts import decoder_of, encoder_of
from torch_conformance.sources.preprocessing import Preprocessor, Tensors
from torch_conformance.sources.seeding import affect_outputs
from torch_conformance.sources.sentence_embedding import (
    EmbedderPreprocessor,
    is_embedder,
    load_embedder,
)

SEEDS = (1, 2)
LONGER_PROMPT = 27


def load_transformer(
    name: str,
    part: str,
    *,
    trust_remote_code: bool,
    dynamic: bool,
    data: Data | None,
    sizes: Mapping[str, Range],
) -> Case:
    """A model that generates is given its cache only with `dynamic` shapes, since that grows."""
    folder = _folder_of(name, trust_remote_code)
    options: dict[str, Any] = {}
    if not part and is_embedder(folder):
        embedder = load_embedder(folder, trust_remote_code)
        model = embedder[0].auto_model
        # sentence-transformers does not say which weights it found.
        _, missing = _pretrained(type(model), folder, config=model.config)
        preprocessor: Preprocessor
        preprocessor = own = EmbedderPreprocessor(embedder, folder, trust_remote_code)
        module, described = own.embedder(), ", then ".join(type(one).__name__ for one in embedder)
    else:
        kind = _model_class(json.loads((folder / hub.CONFIG).read_bytes()), trust_remote_code)
        # A repository's own code is fetched by its name.
        place = name if trust_remote_code else folder
        model, missing = _pretrained(kind, place, trust_remote_code=trust_remote_code)
        preprocessor = Preprocessor(model, folder, trust_remote_code)
        module, described = model.eval(), type(model).__name__
        if _takes_use_cache(model):
            whole = part != "encoder" or model.config.is_encoder_decoder
            options["use_cache"] = dynamic and model.can_generate() and whole

    def call(tensors: Tensors) -> Inputs:
        return Inputs(**tensors, **options)

    sets = [preprocessor.inputs(seed, small=dynamic) for seed in SEEDS]
    if dynamic and not any("mask" in name or name == "input_ids" for name in sets[0]):
        # With no padding to show, a second row would only double the work of every call.
        sets = [{name: tensor[:1] for name, tensor in one.items()} for one in sets]
    resized = preprocessor.other_sizes() if dynamic else []
    generates = options.get("use_cache", False)
    if generates and "input_ids" in sets[0]:
        resized.append(preprocessor.inputs(SEEDS[0], tokens=LONGER_PROMPT))
    samples = preprocessor.samples(data) if data else None
    origin = folder.name if Path(name).is_absolute() else f"{name} at commit {folder.name[:12]}"
    notes = [f"{described}, with the weights of {origin}.", *preprocessor.notes]
    if model.can_generate() and module is model and not dynamic:
        notes.append("Whole sequences, with no cache. Dynamic shapes check its decoding steps.")
    case = Case(
        module,
        [*map(call, sets)],
        preprocessor.dimensions(sets[0]),
        [*map(call, resized)],
        notes=notes,
        values=ranges.float_values(sets[0]),
        samples=(lambda: map(call, samples())) if samples else None,
        save_files=preprocessor.save,
    )
    if part == "decoder":
        if not preprocessor.has_decoder:
            raise InvalidModel(
                f"{type(model).__name__} has no decoder of tokens: leave out #decoder"
            )
        case = decoder_of(case, generates, sizes)
    elif part and model.config.is_encoder_decoder:
        case = encoder_of(case, generates)
    elif preprocessor.has_decoder and model.can_generate():
        case = replace(case, parts=("encoder", "decoder"))
    weights = model.state_dict()
    if affect_outputs(
        [weights[key] for key in missing if key in weights], case.module, case.inputs[0]
    ):
        reason = f"the checkpoint lacks {', '.join(missing[:4])}, which the outputs may use"
        case = replace(case, made_up_weights=reason)
    return case


def _folder_of(name: str, trust_remote_code: bool) -> Path:
    local = Path(name).is_absolute()
    folder = Path(name) if local else hub.download(name, hub.CONFIG).parent
    if not trust_remote_code and _needs_remote_code(json.loads((folder / hub.CONFIG).read_bytes())):
        raise InvalidModel(
            f"{name} needs code from its repository, which was not run. Read it, then give "
            "--trust-remote-code, or `trust_remote_code: true` in matrix.yaml"
        )
    if not local:
        hub.download_weights(name, commit=folder.name)
        hub.download_companions(name, commit=folder.name, code=trust_remote_code)
    return folder


def _pretrained(kind: Any, place: str | Path, **how: Any) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that its checkpoint lacks."""
    model, found = kind.from_pretrained(place, dtype=torch.float32, output_loading_info=True, **how)
    # A bias that wants gradients, as T5's does, sends attention down a path that fails to export.
    return model.requires_grad_(False), sorted(found["missing_keys"])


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


def _takes_use_cache(model: Any) -> bool:
    parameters = inspect.signature(model.forward).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    has_cache = hasattr(ranges.text_config(model.config), "use_cache")
    return has_cache and ("use_cache" in parameters or takes_any)
