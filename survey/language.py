"""Text models, mixtures of experts and state-space models from transformers."""

from tiny import SIZE, TARGET, TEXT, WORDS, case, text, text_pair, tokens
from transformers import AutoConfig, AutoModel

from torch_conformance import Inputs

DECODER = {**SIZE, "num_key_value_heads": 1, "max_position_embeddings": 32}
T5 = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}


def _model(kind, inputs=text, dynamic=None, **settings):
    config = AutoConfig.for_model(kind, vocab_size=WORDS, use_cache=False, **settings)
    return case(AutoModel.from_config(config), inputs, dynamic)


def _unmasked(seed):
    return Inputs(input_ids=tokens(seed, 4))


def t5():
    return _model("t5", text_pair, TEXT | TARGET, **T5)


def llama():
    return _model("llama", text, TEXT, **DECODER)


def deberta_v2():
    relative = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}
    return _model("deberta-v2", text, TEXT, **SIZE, **relative, max_position_embeddings=32)


def bloom():
    return _model("bloom", text, TEXT, hidden_size=16, n_layer=1, n_head=2)


def fnet():
    return _model("fnet", _unmasked, **SIZE, max_position_embeddings=32)


def xlnet():
    return _model("xlnet", d_model=16, n_layer=1, n_head=2, d_inner=32, use_mems_eval=False)


def longformer():
    return _model("longformer", **SIZE, attention_window=4, max_position_embeddings=32)


def mixtral():
    return _model("mixtral", text, TEXT, **DECODER, num_local_experts=4)


def switch_transformer():
    sparse = {"num_sparse_encoder_layers": 1, "num_sparse_decoder_layers": 1, "num_experts": 2}
    return _model("switch_transformers", text_pair, **T5, num_decoder_layers=1, **sparse)


def deepseek_v3():
    routing = {"n_routed_experts": 4, "num_experts_per_tok": 2, "n_group": 2, "topk_group": 1}
    ranks = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 4}
    sizes = {**DECODER, "num_key_value_heads": 2, "v_head_dim": 8, "moe_intermediate_size": 8}
    return _model("deepseek_v3", **sizes, **routing, **ranks, first_k_dense_replace=0)


def mamba():
    return _model("mamba", _unmasked, hidden_size=16, state_size=4, num_hidden_layers=1)


def mamba2():
    heads = {"num_heads": 4, "head_dim": 8, "n_groups": 1, "chunk_size": 2}
    return _model("mamba2", _unmasked, hidden_size=16, state_size=4, num_hidden_layers=1, **heads)


def rwkv():
    return _model("rwkv", _unmasked, hidden_size=16, num_hidden_layers=2, context_length=16)
