"""A sentence-transformers repository: the pooling and other layers that follow its transformer."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from torch_conformance.core.errors import InvalidModel

MODULES = "modules.json"


def _weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (tokens * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def _positions(mask: Tensor) -> Tensor:
    return torch.arange(1, mask.shape[1] + 1, device=mask.device)[:, None].to(mask.dtype)


def _last(tokens: Tensor, mask: Tensor) -> Tensor:
    is_last = mask * (mask.cumsum(1) == mask.sum(1, keepdim=True))
    return (tokens * is_last).sum(1)


#: By the start of its key in a config, in the order in which several are joined. Each takes the
#: tokens' embeddings and a mask of shape [batch, tokens, 1].
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda tokens, mask: tokens[:, 0],
    "max": lambda tokens, mask: tokens.masked_fill(mask == 0, torch.finfo(mask.dtype).min).amax(1),
    "mean": _weighted_mean,
    "mean_sqrt_len_tokens": lambda x, mask: (x * mask).sum(1) / mask.sum(1).clamp(min=1e-9).sqrt(),
    "weightedmean": lambda tokens, mask: _weighted_mean(tokens, mask * _positions(mask)),
    "lasttoken": _last,
}


class Normalize(nn.Module):
    def forward(self, embedding: Tensor) -> Tensor:
        return nn.functional.normalize(embedding, dim=-1)


class SentenceEmbedder(nn.Module):
    """Computes what sentence-transformers' `encode` does after its tokenizer."""

    def __init__(self, model: nn.Module, poolings: list[str], head: list[nn.Module]) -> None:
        super().__init__()
        self.model = model
        self.poolings = poolings
        self.head = nn.Sequential(*head)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, **others: Any
    ) -> dict[str, Tensor]:
        tokens = self.model(input_ids=input_ids, attention_mask=attention_mask, **others)[0]
        mask = attention_mask[..., None].to(tokens.dtype)
        pooled = torch.cat([POOLINGS[name](tokens, mask) for name in self.poolings], dim=-1)
        return {"sentence_embedding": self.head(pooled), "last_hidden_state": tokens}

    def describe(self) -> str:
        layers = (type(layer).__name__ for layer in self.head)
        return ", ".join([f"{' and '.join(self.poolings)} pooling", *layers])


def with_pooling(model: nn.Module, folder: Path) -> SentenceEmbedder | None:
    """None for a repository that pools nothing, such as a cross-encoder's."""
    listed = json.loads((folder / MODULES).read_bytes()) if (folder / MODULES).is_file() else []
    poolings: list[str] = []
    head: list[nn.Module] = []
    for entry in listed[1:]:
        kind, place = entry["type"].rpartition(".")[2], folder / entry["path"]
        if kind == "Pooling":
            poolings = _poolings(_config(place))
        elif kind == "Dense":
            head += _dense(place)
        elif kind == "Normalize":
            head.append(Normalize())
        else:
            raise InvalidModel(
                f"its {MODULES} lists a {entry['type']}, which hf: cannot build. Add #encoder to "
                "the name for the transformer alone, or write a function that returns the model"
            )
    return SentenceEmbedder(model, poolings, head) if poolings else None


def _config(folder: Path) -> Any:
    return json.loads((folder / "config.json").read_bytes())


def _poolings(config: dict[str, Any]) -> list[str]:
    """Named in `pooling_mode`, or in older repositories each by a flag."""
    if named := config.get("pooling_mode"):
        return [named] if isinstance(named, str) else list(named)
    flags = ("pooling_mode_{}", "pooling_mode_{}_token", "pooling_mode_{}_tokens")
    return [name for name in POOLINGS if any(config.get(flag.format(name)) for flag in flags)]


def _dense(folder: Path) -> list[nn.Module]:
    from safetensors.torch import load_file

    config, file = _config(folder), folder / "model.safetensors"
    linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    saved = load_file(file) if file.is_file() else torch.load(folder / "pytorch_model.bin", "cpu")
    linear.load_state_dict({name.removeprefix("linear."): value for name, value in saved.items()})
    # Looked up in torch.nn, and never imported: the name comes from the repository.
    return [linear, getattr(nn, config["activation_function"].rpartition(".")[2])()]
