"""BERT from transformers, with its default attention."""

import hub
from seeding import padded_tokens, reseed
from transformers import BertConfig, BertModel

from torch_conformance import Case, Inputs

DYNAMIC = {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "attention_mask")}


def build():
    """Two layers of width 32."""
    config = BertConfig(
        vocab_size=100,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=64,
    )
    batches = [padded_tokens([8, 5], 8, 100, seed=1), padded_tokens([3, 7], 8, 100, seed=2)]
    inputs = [Inputs(input_ids=ids, attention_mask=mask) for ids, mask in batches]
    return Case(reseed(BertModel(config)), inputs, dynamic=DYNAMIC)


def pretrained():
    name = "google-bert/bert-base-uncased"
    model = hub.load(BertModel, name)
    words = model.config.vocab_size
    batches = [
        padded_tokens([32, 19], 32, words, seed=1),
        padded_tokens([9, 27], 32, words, seed=2),
    ]
    inputs = [Inputs(input_ids=ids, attention_mask=mask) for ids, mask in batches]
    return Case(model, inputs, dynamic=DYNAMIC, notes=[f"weights: {name}"])
