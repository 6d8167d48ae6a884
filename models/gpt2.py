"""GPT-2 from transformers, with its language-model head and default attention."""

import hub
import torch
from seeding import padded_tokens, reseed
from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel

from torch_conformance import Case, Inputs

PRETRAINED = "openai-community/gpt2"
DYNAMIC = {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "attention_mask")}


def build():
    """Two layers of width 32, on whole sequences."""
    return _on_sequences(_tiny(), length=8)


def decode():
    """Two layers of width 32, on one more token."""
    return _on_next_token(_tiny(), length=8)


def pretrained():
    return _on_sequences(_pretrained(), length=32, notes=[f"weights: {PRETRAINED}"])


def pretrained_decode():
    return _on_next_token(_pretrained(), length=32, notes=[f"weights: {PRETRAINED}"])


class DecodeStep(torch.nn.Module):
    """One step of generation. The cache is tensors `[layer, batch, head, token, width]`."""

    def __init__(self, gpt2):
        super().__init__()
        self.gpt2 = gpt2

    def forward(self, input_ids, attention_mask, position_ids, keys, values):
        cache = DynamicCache()
        for layer in range(self.gpt2.config.n_layer):
            cache.update(keys[layer], values[layer], layer)
        # By position: the cache's keyword differs between releases of transformers.
        output = self.gpt2(
            input_ids,
            cache,
            attention_mask=attention_mask,
            position_ids=position_ids,
            use_cache=True,
        )
        return {"logits": output.logits, **_as_tensors(cache)}


def _as_tensors(cache):
    return {
        "keys": torch.stack([layer.keys for layer in cache.layers]),
        "values": torch.stack([layer.values for layer in cache.layers]),
    }


def _batches(model, length):
    lengths = [[length, 5 * length // 8], [3 * length // 8, length - 1]]
    words = model.config.vocab_size
    return [padded_tokens(rows, length, words, seed) for seed, rows in enumerate(lengths, 1)]


def _on_sequences(model, length, notes=()):
    inputs = [Inputs(input_ids=ids, attention_mask=mask) for ids, mask in _batches(model, length)]
    return Case(model, inputs, dynamic=DYNAMIC, notes=notes)


@torch.no_grad()
def _on_next_token(model, length, notes=()):
    inputs = []
    for ids, mask in _batches(model, length):
        # Generation pads on the left, so that every row ends in its newest token.
        ids, mask = ids.flip(1), mask.flip(1)
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        cache = DynamicCache()
        prompt = {"attention_mask": mask[:, :-1], "position_ids": positions[:, :-1]}
        model(ids[:, :-1], cache, **prompt, use_cache=True)
        newest, position = ids[:, -1:].contiguous(), positions[:, -1:].contiguous()
        inputs.append(Inputs(newest, mask, position, **_as_tensors(cache)))
    return Case(DecodeStep(model).eval(), inputs, notes=notes)


def _tiny():
    config = GPT2Config(
        vocab_size=100,
        n_positions=64,
        n_embd=32,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    return reseed(GPT2LMHeadModel(config))


def _pretrained():
    return hub.load(GPT2LMHeadModel, PRETRAINED, use_cache=False)
