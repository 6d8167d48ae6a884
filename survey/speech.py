"""Speech models and codecs from transformers."""

from tiny import BATCH, SIZE, TARGET, WORDS, case, signals, tokens
from torch.export import Dim
from transformers import AutoConfig, AutoModel, SpeechT5HifiGan, SpeechT5HifiGanConfig

from torch_conformance import Inputs

SAMPLES = Dim("samples", min=32, max=256)
WAVES = {"conv_dim": (8, 8), "conv_stride": (4, 2), "conv_kernel": (8, 3)}
WAVES |= {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}


def _model(kind, inputs, dynamic=None, **settings):
    return case(AutoModel.from_config(AutoConfig.for_model(kind, **settings)), inputs, dynamic)


def whisper():
    def inputs(seed):
        return Inputs(*signals(2, 8, 16)(seed).args, decoder_input_ids=tokens(seed, 4))

    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    stacks = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 1)
    lengths = {"max_source_positions": 8, "max_target_positions": 8, "num_mel_bins": 8}
    settings = {"vocab_size": WORDS, "d_model": 16, "use_cache": False, **stacks, **ids, **lengths}
    return _model("whisper", inputs, {"input_features": {0: BATCH}, **TARGET}, **settings)


def wav2vec2():
    dynamic = {"input_values": {0: BATCH, 1: SAMPLES}}
    return _model("wav2vec2", signals(2, 96), dynamic, **SIZE, **WAVES)


def encodec():
    sizes = {"hidden_size": 8, "num_filters": 4, "upsampling_ratios": [2, 2], "num_lstm_layers": 1}
    codes = {"codebook_size": 16, "target_bandwidths": [0.2], "sampling_rate": 100}
    built = _model("encodec", signals(1, 1, 16), **sizes, **codes)
    # A codebook starts as zeros. Its entries must lie where the encoder's outputs do.
    model = built.module
    for number, layer in enumerate(model.quantizer.layers):
        codes = model.encoder(signals(1, 1, 64)(10 + number).args[0])[0].T.detach()
        layer.codebook.embed.copy_(codes - codes.mean(0) if number else codes)
    return built


def dac():
    sizes = {"encoder_hidden_size": 4, "decoder_hidden_size": 8, "downsampling_ratios": [2]}
    dynamic = {"input_values": {0: BATCH, 2: SAMPLES}}
    return _model("dac", signals(1, 1, 32), dynamic, **sizes, n_codebooks=2, codebook_size=16)


def fastspeech2():
    def inputs(seed):
        return Inputs(input_ids=tokens(seed, 4)[:1])

    sizes = {"layers": 1, "num_attention_heads": 2, "linear_units": 16, "kernel_size": 3}
    stacks = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    for name in ("duration", "energy", "pitch"):
        stacks |= {f"{name}_predictor_layers": 1, f"{name}_predictor_channels": 8}
    stacks |= {"speech_decoder_postnet_layers": 2, "speech_decoder_postnet_units": 8}
    settings = {"vocab_size": WORDS, "hidden_size": 16, "num_mel_bins": 8, **stacks}
    built = _model("fastspeech2_conformer", inputs, **settings)
    # Or else every phoneme would last one frame.
    built.module.duration_predictor.linear.bias.data += 1.5
    return built


def hifigan():
    def inputs(seed):
        return Inputs(spectrogram=signals(1, 6, 8)(seed).args[0])

    rates = {"upsample_rates": [2, 2], "upsample_kernel_sizes": [4, 4]}
    blocks = {"resblock_kernel_sizes": [3], "resblock_dilation_sizes": [[1, 3]]}
    config = SpeechT5HifiGanConfig(model_in_dim=8, upsample_initial_channel=16, **rates, **blocks)
    return case(SpeechT5HifiGan(config), inputs)
