"""A sentence-transformers repository, loaded and run by that library."""

import json
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from torch_conformance.contracts.case import Inputs
from torch_conformance.core.errors import InvalidModel, Unavailable
from torch_conformance.core.messages import describe
from torch_conformance.sources import hub, ranges
from torch_conformance.sources.front_door import require_same
from torch_conformance.sources.preprocessing import SENTENCES, Dimensions, Preprocessor, Tensors
from torch_conformance.sources.seeding import affect_outputs

PROMPT_LENGTH = "prompt_length"
_OTHERWISE = "Add #encoder to the name for its transformer alone, or return it from a function"


def is_embedder(folder: Path) -> bool:
    """False too for a cross-encoder that adds nothing to its transformer."""
    if not (folder / hub.MODULES).is_file():
        return False
    file = folder / hub.SENTENCE_SETTINGS
    settings = json.loads(file.read_bytes()) if file.is_file() else {}
    kind = settings.get("model_type", "SentenceTransformer")
    if kind != "SentenceTransformer" and len(json.loads((folder / hub.MODULES).read_bytes())) > 1:
        raise InvalidModel(
            f"it is a {kind}, and hf: takes only a SentenceTransformer. {_OTHERWISE}"
        )
    return bool(kind == "SentenceTransformer")


def load_embedder(folder: Path, trust_remote_code: bool) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise Unavailable(
            "this model needs sentence-transformers: install the `models` extra"
        ) from error
    try:
        model = SentenceTransformer(
            str(folder),
            device="cpu",
            trust_remote_code=trust_remote_code,
            model_kwargs={"dtype": torch.float32},
        )
    except Exception as error:
        raise InvalidModel(
            f"sentence-transformers cannot load it: {describe(error)}. {_OTHERWISE}"
        ) from error
    if not hasattr(model[0], "auto_model") or model[0].auto_model.main_input_name != "input_ids":
        raise InvalidModel(f"its first module is no transformer for text. {_OTHERWISE}")
    return model.eval()


class Embedder(nn.Module):
    """What `encode` computes from its tokenizer's output."""

    def __init__(self, model: Any, constants: dict[str, Any]) -> None:
        super().__init__()
        self.model = model
        #: What `preprocess` returns beside tensors.
        self.constants = constants

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        features = {**self.constants, **inputs}
        prompt = features.pop(PROMPT_LENGTH, None)
        transformer, *rest = self.model
        features = transformer(features)
        tokens = features.get("token_embeddings")
        for module in rest:
            if prompt is not None and not getattr(module, "include_prompt", True):
                # The library's own way branches on the data, so no exporter could follow it.
                mask = inputs["attention_mask"]
                features["attention_mask"] = mask * (mask.cumsum(1) > prompt)
            features = module(features)
        if "sentence_embedding" not in features:
            return {"token_embeddings": features["token_embeddings"]}
        embedding = features["sentence_embedding"][..., : self.model.truncate_dim]
        outputs = {"sentence_embedding": embedding}
        if tokens is None:
            return outputs
        # In a decoder, padding on the left attends to nothing, so backends differ on it.
        begun = inputs["attention_mask"].cumsum(1)[..., None] > 0
        return {**outputs, "last_hidden_state": tokens.where(begun, 0)}


class EmbedderPreprocessor(Preprocessor):
    """Tokenizes as `encode` does: with the default prompt, and up to `max_seq_length`."""

    def __init__(self, model: Any, folder: Path, trust_remote_code: bool) -> None:
        self._embedder = model
        self._prompt = model.prompts.get(model.default_prompt_name)
        super().__init__(model[0].auto_model, folder, trust_remote_code)
        limits = filter(None, (self._longest, model.max_seq_length))
        self._longest = min((n for n in limits if n <= ranges.LONGEST_TRIED), default=None)
        if self._prompt:
            self.notes.append(f"As `encode` does, put {self._prompt!r} before each text.")
        skips_prompt = not all(getattr(module, "include_prompt", True) for module in model)
        if skips_prompt and set(model.prompts.values()) - {"", self._prompt}:
            # Which prompt a text has cannot be told from its tokens.
            self._parameters.add(PROMPT_LENGTH)
            self.notes.append(f"The input {PROMPT_LENGTH} is how many tokens the pooling skips.")

    def embedder(self) -> Embedder:
        """Refuses a model for which it does not give what `encode` gives."""
        model, texts = self._embedder, list(SENTENCES)
        features = model.preprocess(texts, prompt=self._prompt)
        constants = {name: one for name, one in features.items() if not torch.is_tensor(one)}
        embedder = Embedder(model, constants).eval()
        pooler = getattr(self._model, "pooler", None)
        if pooler and not affect_outputs(pooler.parameters(), embedder, Inputs(**self.inputs(1))):
            # It would be run for nothing, and reported as a layer that hides faults.
            self._model.pooler = None
        prompts = model.prompts.values() if PROMPT_LENGTH in self._parameters else ()
        for prompt in {self._prompt, *prompts}:
            inputs = self._taken(self._features(texts, prompt))
            with torch.no_grad():
                name, ours = next(iter(embedder(**inputs).items()))
            theirs = model.encode(texts, prompt=prompt, output_value=name, convert_to_numpy=False)
            if name == "token_embeddings":
                ours = ours[inputs["attention_mask"].bool()]
            require_same(ours, torch.cat(theirs).reshape(-1, theirs[0].shape[-1]), "`encode`")
        return embedder

    def dimensions(self, inputs: Tensors) -> Dimensions:
        return super().dimensions({n: one for n, one in inputs.items() if n != PROMPT_LENGTH})

    def save(self, folder: Path) -> None:
        model = load_embedder(self._folder, self._trust)
        transformer = model[0].auto_model
        # Its weights are in the artifact.
        with mock.patch.object(transformer, "save_pretrained"):
            model.save(str(folder), create_model_card=False)
        transformer.config.save_pretrained(folder)

    def _tools(self) -> tuple[Any, Any]:
        return self._embedder.tokenizer, None

    def _tokenized(self, rows: list[str], paired: bool, **how: Any) -> Tensors:
        return self._features(rows, self._prompt, processing_kwargs={"text": how})

    def _features(self, rows: list[str], prompt: str | None, **how: Any) -> Tensors:
        features = dict(self._embedder.preprocess(rows, prompt=prompt, **how))
        return features | {PROMPT_LENGTH: torch.tensor([features.get(PROMPT_LENGTH, 0)])}
