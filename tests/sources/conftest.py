import pytest

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] paris is in france . query : it going to rain ? the , and"


@pytest.fixture
def bert(suite):
    """The folder of a tiny BERT with a tokenizer. Its vocabulary starts with `WORDS`."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 40}
    config = transformers.BertConfig(
        vocab_size=50, num_hidden_layers=1, num_attention_heads=2, initializer_range=0.5, **sizes
    )
    transformers.BertModel(config).save_pretrained(suite.folder / "bert")
    return suite.write("bert/vocab.txt", WORDS.replace(" ", "\n")).parent
