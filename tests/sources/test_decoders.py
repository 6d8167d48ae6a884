"""transformers decoders, with their cache, on tiny configs."""

import functools

import pytest

from torch_conformance.contracts.case import Previous
from torch_conformance.shipping.worker.tasks import ship_task
from torch_conformance.sources.source import name_source

MODELS = """
import transformers as T
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

IDS = torch.tensor([[5, 9, 33, 2, 7]])
SIZES = dict(vocab_size=64, hidden_size=16, intermediate_size=24, num_hidden_layers=1,
             num_attention_heads=4, num_key_value_heads=2, max_position_embeddings=32,
             initializer_range=0.5, eos_token_id=None)

def llama():
    torch.manual_seed(0)
    return T.LlamaForCausalLM(T.LlamaConfig(**SIZES)).eval()

def plain():
    return llama(), (IDS,)

def sliding_window():
    return T.MistralForCausalLM(T.MistralConfig(**SIZES, sliding_window=3)).eval(), (IDS,)

def encoder_decoder():
    config = T.T5Config(vocab_size=64, d_model=16, d_kv=4, d_ff=16, num_layers=1, num_heads=2)
    return T.T5ForConditionalGeneration(config), (IDS,), {"decoder_input_ids": IDS[:, :3]}

class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = llama()
    def forward(self, ids, kv):
        return self.inner(ids, None, None, kv, use_cache=True).logits

def own_cache():
    return Own(), (IDS, T.DynamicCache())

def static_cache():
    return Own(), (IDS[:, :2], T.StaticCache(T.LlamaConfig(**SIZES), max_cache_len=12))

def windowed(cache):
    model = Own()
    config = T.MistralConfig(**SIZES, sliding_window=6)
    model.inner = T.MistralForCausalLM(config).eval()
    return model, (IDS[:, :1], cache(config))

def static_window():
    return windowed(lambda config: T.StaticCache(config, max_cache_len=12))

def growing_window():
    return windowed(lambda config: T.DynamicCache(config=config))

def wrapper():
    model = llama()
    model.generation_config.cache_implementation = "static"
    inputs = {"input_ids": IDS[:, :1], "cache_position": torch.tensor([0])}
    return TorchExportableModuleWithStaticCache(model, 1, 12), inputs

def recurrent():
    config = T.MambaConfig(vocab_size=64, hidden_size=16, num_hidden_layers=1, state_size=4)
    return T.MambaForCausalLM(config), (IDS,)
"""


@pytest.fixture
def source(suite):
    pytest.importorskip("transformers")
    suite.model(MODELS, "decoders.py")
    return lambda name: name_source(f"decoders.py:{name}", suite.folder)


def first_generation(case, sets):
    """The tokens and logits of the prefill and the steps that follow it, side by side."""
    import torch

    from torch_conformance.contracts.flattening import tensors_in
    from torch_conformance.sources.decoding.calls import call

    tokens, logits, outputs = [], [], None
    for inputs in sets[:5]:
        fed = {k: outputs[v.path[0]] for k, v in inputs.kwargs.items() if isinstance(v, Previous)}
        assert bool(fed) == bool(tokens)
        outputs = call(case.module.eval(), inputs.kwargs | fed)
        name = next(n for n in ("decoder_input_ids", "input_ids", "ids") if n in inputs.kwargs)
        tokens.append(inputs.kwargs[name])
        logits.append(tensors_in(outputs)[0])
    return torch.cat(tokens, 1), torch.cat(logits, 1)


OWN_CACHES = ["own_cache", "static_cache", "static_window", "growing_window", "wrapper"]


@pytest.mark.parametrize("name", ["plain", "sliding_window", "encoder_decoder", *OWN_CACHES])
def test_the_steps_compute_what_the_whole_sequence_does(source, name):
    import torch

    case = source(name).load(dynamic=True)
    tokens, logits = first_generation(case, case.resized or case.inputs)
    model = next(part for part in case.module.modules() if hasattr(part, "generate"))
    if name == "encoder_decoder":
        whole = model(case.resized[0].kwargs["input_ids"], decoder_input_ids=tokens)
    elif name in OWN_CACHES:
        whole = model(tokens)
    else:
        # The last row is padded on the left.
        assert case.resized[0].kwargs["attention_mask"][-1].tolist() == [0, 1, 1, 1, 1]
        assert not logits[-1, 0].any()
        whole, logits = model(tokens[-1:, 1:]), logits[-1:, 1:]
    torch.testing.assert_close(logits, whole.logits, rtol=1e-4, atol=1e-4)


def test_a_static_window_is_shipped_with_its_position(source, engine, make_cell, suite):
    import numpy
    import onnxruntime
    import torch

    cell = make_cell("decoders.py:static_window", "onnx", "onnxruntime")
    task = functools.partial(ship_task, suite.folder / "out")
    result = engine.run(cell, suite.folder / "cell", task)
    assert result.status == "pass", result.message
    session = onnxruntime.InferenceSession(suite.folder / "out/model.onnx")
    ids, *cache = session.get_inputs()
    past = {x.name: numpy.zeros(x.shape, "int64" if "int" in x.type else "float32") for x in cache}
    tokens, logits = torch.arange(20, 36)[None], []
    for token in tokens.split(1, 1):
        output, *present = session.run(None, {ids.name: token.numpy(), **past})
        past = dict(zip(past, present, strict=True))
        logits.append(torch.from_numpy(output))
    torch.manual_seed(0)
    whole = source("static_window").load().module.model.inner(tokens).logits
    torch.testing.assert_close(torch.cat(logits, 1), whole, rtol=1e-4, atol=1e-4)


def test_a_cache_that_cannot_be_stepped_is_said_to_be(source):
    assert "Decoding steps were not checked" in source("recurrent").load(dynamic=True).notes[-1]


def test_the_static_cache_wrapper_decodes_on_linalg(source, run_cell):
    result = run_cell("decoders.py:wrapper", "export", "linalg", ["persistent-buffers"])
    assert result.status == "pass", result.message
    assert any("4 decoding steps" in note for note in result.notes), result.notes
