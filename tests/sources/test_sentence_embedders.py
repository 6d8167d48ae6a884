"""sentence-transformers repositories, against that library's `encode`."""

import pytest

from torch_conformance.core.errors import InvalidModel
from torch_conformance.sources.source import name_source

library = pytest.importorskip("sentence_transformers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")
TEXTS = ["paris is in france . " * 9, "is it going to rain ?"]


def saved(bert, layers, **settings):
    first = modules.Transformer(str(bert), max_seq_length=20)
    model = library.SentenceTransformer(modules=[first, *layers], device="cpu", **settings)
    model.save(str(bert.parent / "saved"), create_model_card=False)
    return model, name_source("hf:saved", bert.parent)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_the_saved_tokenizer_and_the_module_give_what_encode_does(bert, include_prompt):
    pooling = modules.Pooling(16, include_prompt=include_prompt)
    layers = [pooling, modules.Dense(16, 16, use_residual=True), modules.Normalize()]
    prompts = {"prompts": {"query": "query : "}, "default_prompt_name": "query"}
    model, source = saved(bert, layers, truncate_dim=5, **prompts)
    case = source.load()
    assert case.dynamic["input_ids"][1].max == 20
    case.save_files(out := bert.parent / "out")
    assert not (out / "model.safetensors").exists()
    tokenizer = transformers.AutoTokenizer.from_pretrained(out)
    texts = [f"query : {text}" for text in TEXTS]
    outputs = case.module(**tokenizer(texts, padding=True, truncation=True, return_tensors="pt"))
    expected = model.encode(TEXTS, convert_to_tensor=True)
    assert expected.shape == (2, 5)
    torch.testing.assert_close(outputs["sentence_embedding"], expected)


def test_a_pooling_that_skips_one_of_several_prompts_is_told_its_length(bert):
    prompts = {"query": "query : ", "document": "the paris , and : "}
    model, source = saved(bert, [modules.Pooling(16, include_prompt=False)], prompts=prompts)
    case = source.load()
    features = model.preprocess(TEXTS, prompt=prompts["document"])
    outputs = case.module(**{n: torch.as_tensor(features[n]) for n in case.inputs[0].kwargs})
    expected = model.encode_document(TEXTS, convert_to_tensor=True)
    torch.testing.assert_close(outputs["sentence_embedding"], expected)


def test_a_dense_layer_with_no_pooling_is_kept(bert):
    dense = modules.Dense(16, 3, module_input_name="token_embeddings")
    case = saved(bert, [dense])[1].load()
    assert case.module(**case.inputs[0].kwargs)["token_embeddings"].shape == (2, 16, 3)


def test_the_head_that_the_config_names_is_not_pooled(bert):
    source = saved(bert, [modules.Pooling(16)])[1]
    config = bert.parent / "saved/config.json"
    config.write_text(config.read_text().replace("BertModel", "BertForMaskedLM"))
    case = source.load()
    assert case.module(**case.inputs[0].kwargs)["sentence_embedding"].shape == (2, 16)
    assert case.made_up_weights is None


def test_a_model_that_would_differ_from_encode_is_refused(bert):
    pooling = modules.Pooling(16, "weightedmean", include_prompt=False)
    source = saved(bert, [pooling], prompts={"q": "query : "}, default_prompt_name="q")[1]
    with pytest.raises(InvalidModel, match="compared with `encode`"):
        source.load()
