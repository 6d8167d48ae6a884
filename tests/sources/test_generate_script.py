"""The generate.py of a shipped folder, against transformers' `generate`."""

import runpy

import pytest

import torch_conformance

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
onnxruntime = pytest.importorskip("onnxruntime")


def shipped(model, folder, *tools):
    for one in (model, *tools):
        one.save_pretrained(folder / "saved")
    source, out = f"hf:{folder / 'saved'}", folder / "out"
    result = torch_conformance.ship(source, backend="onnxruntime", out=out)
    assert (result.status, result.recipes) == ("pass", ["fuse-attention"]), result.message
    return runpy.run_path(str(out / "generate.py"))["Generator"](out), out


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": 6}
    config = transformers.MistralConfig(
        vocab_size=24, max_position_embeddings=40, initializer_range=0.3, **sizes, **heads
    )
    model = transformers.MistralForCausalLM(config).eval()
    return model, *shipped(model, tmp_path_factory.mktemp("mistral"))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"eos_token_id": [3, 7, 11, 13], "pad_token_id": 0},
        {"eos_token_id": [3, 7, 11, 13], "min_new_tokens": 9, "forced_eos_token_id": 3},
        {"repetition_penalty": 1.7},
        {"no_repeat_ngram_size": 2, "bad_words_ids": [[4], [5, 6], [9, 9]]},
        {"suppress_tokens": [*range(12)], "begin_suppress_tokens": [*range(12, 22)]},
    ],
)
@pytest.mark.parametrize("padding", [[0, 0, 1, 1], [1, 1, 0, 0]])
def test_padded_prompts_give_transformers_ids_past_the_window(mistral, settings, padding):
    model, generator, _ = mistral
    inputs = {
        "input_ids": torch.tensor([[5, 9, 21, 4], [8, 17, 6, 20]]),
        "attention_mask": torch.tensor([[1, 1, 1, 1], padding]),
    }
    expected = model.generate(**inputs, **settings, max_new_tokens=20)
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    assert generator.generate(**arrays, **settings, max_new_tokens=20).tolist() == expected.tolist()


def test_its_attention_is_fused_by_the_runtime(mistral, tmp_path):
    import onnx

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(mistral[2] / "model.onnx", options)
    nodes = onnx.load(tmp_path / "optimized.onnx").graph.node
    weights = {node.output[0] for node in nodes if node.op_type == "Softmax"}
    assert [node.op_type for node in nodes if weights & set(node.input)] == ["MatMul"] * 2
    assert [node.op_type for node in nodes].count("FusedMatMul") == 2


def test_a_folder_whose_script_gives_other_ids_fails(mistral, suite):
    import shutil

    from torch_conformance.sources.source import name_source

    out = shutil.copytree(mistral[2], suite.folder / "out")
    check = name_source("hf:saved", mistral[2].parent).load(dynamic=True).check_folder
    check(out, False)
    script = out / "generate.py"
    script.write_text(script.read_text().replace("scores.argmax(1)", "scores.argmin(1)"))
    with pytest.raises(AssertionError, match="transformers gives"):
        check(out, False)


def test_whisper_finds_the_language_and_runs_its_encoder_once(tmp_path):
    torch.manual_seed(0)
    half = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in half.items()}
    ids = {"pad_token_id": 2, "eos_token_id": 2, "bos_token_id": 2, "decoder_start_token_id": 1}
    sizes |= {"d_model": 8, "vocab_size": 40, "num_mel_bins": 4, "max_source_positions": 50}
    config = transformers.WhisperConfig(**sizes, **ids, init_std=0.7, max_target_positions=40)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.generation_config = transformers.GenerationConfig(
        **ids,
        lang_to_id={"<|en|>": 30, "<|de|>": 31, "<|fr|>": 32},
        task_to_id={"transcribe": 33, "translate": 34},
        is_multilingual=True,
        no_timestamps_token_id=39,
        begin_suppress_tokens=[2],
    )
    extractor = transformers.WhisperFeatureExtractor(feature_size=4, chunk_length=1)
    generator, out = shipped(model, tmp_path, extractor)
    decoder = onnxruntime.InferenceSession(out / "model.onnx")
    assert "input_features" not in [one.name for one in decoder.get_inputs()]
    assert transformers.AutoFeatureExtractor.from_pretrained(out).feature_size == 4

    features = torch.randn(5, 4, 100)
    for settings in ({}, {"language": "de", "task": "translate"}):
        expected = model.generate(features, **settings, max_new_tokens=12)
        ours = generator.generate(input_features=features.numpy(), **settings, max_new_tokens=12)
        assert ours.tolist() == expected.tolist()

    result = torch_conformance.verify(out, against=f"hf:{tmp_path / 'saved'}")
    assert result.status == "pass", result.message
    assert not [x for x in out.rglob("*.json") if str(tmp_path) in x.read_text()]
