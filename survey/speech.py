"""Speech models and codecs from transformers."""

from tiny import SIZE, WORDS, case, signals, tokens
from transformers import AutoConfig, AutoModel

from torch_conformance import Inputs

WAVES = {"conv_dim": (8, 8), "conv_stride": (4, 2), "conv_kernel": (8, 3)}
WAVES |= {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}


def _model(kind, inputs, **settings):
    return case(AutoModel.from_config(AutoConfig.for_model(kind, **settings)), inputs)


def whisper():
    def inputs(seed):
        return Inputs(*signals(2, 8, 16)(seed).args, decoder_input_ids=tokens(seed, 4))

    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    stacks = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 1)
    lengths = {"max_source_positions": 8, "max_target_positions": 8, "num_mel_bins": 8}
    settings = {"vocab_size": WORDS, "d_model": 16, "use_cache": False, **stacks, **ids, **lengths}
    return _model("whisper", inputs, **settings)


def wav2vec2():
    return _model("wav2vec2", signals(2, 96), **SIZE, **WAVES)


def encodec():
    sizes = {"hidden_size": 8, "num_filters": 4, "upsampling_ratios": [2, 2], "num_lstm_layers": 1}
    codes = {"codebook_size": 16, "target_bandwidths": [0.2], "sampling_rate": 100}
    built = _model("encodec", signals(1, 1, 16), **sizes, **codes)
    # A codebook starts as zeros. Its entries must lie where the encoder's outputs do.
    model = built.module.model
    for number, layer in enumerate(model.quantizer.layers):
        codes = model.encoder(signals(1, 1, 64)(10 + number).args[0])[0].T.detach()
        layer.codebook.embed.copy_(codes - codes.mean(0) if number else codes)
    return built


def wavlm():
    return _model("wavlm", signals(2, 96), **SIZE, **WAVES, num_buckets=8, max_bucket_distance=16)


def dac():
    sizes = {"encoder_hidden_size": 4, "decoder_hidden_size": 8, "downsampling_ratios": [2]}
    return _model("dac", signals(1, 1, 32), **sizes, n_codebooks=2, codebook_size=16)
