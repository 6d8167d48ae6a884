"""What `hf:` takes from a repository beside its weights."""

import pytest

from torch_conformance.core.errors import Unavailable
from torch_conformance.sources import hub
from torch_conformance.sources.source import name_source

transformers = pytest.importorskip("transformers")
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {**SMALL, "vocab_size": 50, "intermediate_size": 16, "max_position_embeddings": 40}
HALF = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
BART = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in HALF.items()}
BART |= {"d_model": 8, "vocab_size": 50}
WHISPER = {**BART, "num_mel_bins": 4, "max_source_positions": 50}
WHISPER |= {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}


def saved(suite, name, settings):
    kind = getattr(transformers, name)
    kind(kind.config_class(**settings)).save_pretrained(suite.folder / "saved")
    return lambda part="", **how: name_source(f"hf:saved{part}", suite.folder).load(**how)


def outputs_of(case):
    return case.module(**case.inputs[0].kwargs)


def test_text_comes_from_the_tokenizer(suite):
    load = saved(suite, "BertModel", TEXT)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "paris", "is", "in", "france", "."]
    suite.write("saved/vocab.txt", "\n".join(words))
    first, second = (one.kwargs for one in load().inputs)
    assert first["input_ids"][1, :8].tolist() == [2, 5, 6, 7, 8, 9, 3, 0]
    assert second["token_type_ids"].any()


@pytest.mark.parametrize(("name", "longest"), [("BertModel", 40), ("RobertaModel", 38)])
def test_the_declared_range_is_the_true_one(suite, name, longest):
    import torch

    case = saved(suite, name, TEXT)()
    assert case.dynamic["input_ids"][1].max == longest
    case.module(torch.full((1, longest), 7))
    with pytest.raises((IndexError, RuntimeError)):
        case.module(torch.full((1, longest + 1), 7))


def test_a_waveforms_range_starts_at_one_frame(suite):
    import torch

    front = {"conv_dim": (4, 4), "conv_kernel": (10, 3), "conv_stride": (5, 2)}
    rest = {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
    load = saved(suite, "Wav2Vec2ForCTC", {**TEXT, **front, **rest, "feat_extract_norm": "layer"})
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=800).save_pretrained(suite.folder / "saved")
    case = load()
    assert case.inputs[0].kwargs["input_values"].shape == (2, 800)
    shortest = case.dynamic["input_values"][1].min
    assert case.module(torch.rand(1, shortest)).logits.shape[1] == 1
    with pytest.raises(RuntimeError):
        case.module(torch.rand(1, shortest - 1))


def test_the_parts_of_an_encoder_decoder_add_up_to_it(suite):
    import torch

    load = saved(suite, "WhisperForConditionalGeneration", WHISPER)
    whole, encoder, decoder = load(), load("#encoder"), load("#decoder")
    (states,) = decoder.inputs[0].kwargs["encoder_outputs"]
    torch.testing.assert_close(outputs_of(encoder)[0], states)
    torch.testing.assert_close(outputs_of(decoder).logits, outputs_of(whole).logits)
    step = load("#decoder", dynamic=True)
    assert "4 decoding steps" in step.notes[-1]
    assert "cross_attention" in step.inputs[0].kwargs


def test_barts_classifier_takes_what_its_tokenizer_makes(suite):
    case = saved(suite, "BartForSequenceClassification", BART)()
    assert set(case.inputs[0].kwargs) == {"input_ids", "attention_mask", "use_cache"}


@pytest.mark.parametrize("file", ["pytorch_model.bin", "model.safetensors.index.json", None])
def test_offline_the_weights_that_were_downloaded_are_found(suite, monkeypatch, file):
    commit = "a" * 40
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(suite.folder))
    for name in filter(None, (file, "shard")):
        suite.write(
            f"models--maker--net/snapshots/{commit}/{name}", '{"weight_map": {"w": "shard"}}'
        )
    if file:
        assert hub.download_weights("maker/net", commit).name == file
    else:
        with pytest.raises(Unavailable, match="could not be downloaded"):
            hub.download_weights("maker/net", commit)


@pytest.mark.parametrize(
    ("architecture", "made_up"), [("BertForTokenClassification", True), ("BertModel", False)]
)
def test_a_head_that_the_checkpoint_lacks_is_marked(suite, architecture, made_up):
    load = saved(suite, "BertModel", TEXT)
    file = suite.folder / "saved/config.json"
    file.write_text(file.read_text().replace("BertModel", architecture))
    assert ("classifier.weight" in (load().made_up_weights or "")) == made_up


def test_a_speech_models_batch_is_dynamic_and_its_rounding_can_be_measured(suite):
    from torch_conformance.tensors.reference.eager import Eager

    case = saved(suite, "WhisperForConditionalGeneration", WHISPER)("#encoder", dynamic=True)
    assert [dim.__name__ for dim in case.dynamic["input_features"].values()] == ["batch"]
    assert 0 < Eager(case.module, case.inputs[0]).rounding["last_hidden_state",] < 1e-4
