"""GPT-2 from transformers, with its language-model head and default attention."""

from seeding import padded_tokens, reseed
from transformers import GPT2Config, GPT2LMHeadModel

from torch_conformance import Case, Inputs

DYNAMIC = {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "attention_mask")}


def build():
    """Two layers of width 32, on whole sequences."""
    batches = [padded_tokens([8, 5], 8, 100, seed=1), padded_tokens([3, 7], 8, 100, seed=2)]
    inputs = [Inputs(input_ids=ids, attention_mask=mask) for ids, mask in batches]
    return Case(_tiny(), inputs, dynamic=DYNAMIC)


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
