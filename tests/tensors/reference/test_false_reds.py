"""Routes that are right, and models that no route can be blamed for."""

import pytest

HOOK = """
        if not self.hooked:
            self.fc.register_forward_hook(lambda *given: Net.seen.append(given[2]))
        self.hooked, Net.seen = True, []
        self.fc(x)
        return torch.cat(Net.seen, -1) @ torch.ones(4, 2)"""
HALF = (
    "self.net = nn.Sequential(nn.Linear(4, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 8))"
    ".half()"
)


@pytest.mark.parametrize(
    "model",
    [
        {
            "body": "return self.bag(ids, offsets)",
            "inputs": "torch.arange(10), torch.tensor([0, 2, 7])",
            "parameters": "ids, offsets",
            "init": "self.bag = nn.EmbeddingBag(20, 4, mode='sum')",
        },
        {
            "body": "return torch.zeros(9).scatter(0, at, x)",
            "inputs": "torch.randn(6), torch.tensor([4, 1, 3, 2, 5, 0])",
            "parameters": "x, at",
        },
        {"body": "return x.relu().topk(9)", "inputs": "torch.rand(5, 30)"},
        {"body": "return x.round().sort(descending=True)", "inputs": "torch.randn(2, 40)"},
        {
            "body": "return x.cumsum(1).gather(1, x.relu().topk(20)[1])",
            "inputs": "torch.rand(2, 30)",
        },
        {"body": "return (x * 255).to(torch.uint8)", "inputs": "torch.rand(3, 40)"},
        {"body": "return x.log().argmax(1)", "inputs": "torch.rand(9, 40)"},
        {"body": "return (4 * x).sigmoid().argmax(1)", "inputs": "torch.randn(40, 40) / 2"},
        {"body": "return self.net(x.half()).float()", "init": HALF},
        {"body": HOOK, "init": "self.fc, self.hooked = nn.Linear(4, 4), False"},
        {"body": "return x * (2 if torch.rand(()) < 2 else 3)"},
    ],
)
def test_an_honest_route_passes(check, model):
    result = check(**model)
    assert (result.status, result.message) == ("pass", "")
    assert result.comparison.calls > 2


def test_hidden_states_of_transformers_are_collected_once(run_cell):
    source = """
    from transformers import BertConfig, BertModel

    def build():
        sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
        model = BertModel(BertConfig(vocab_size=30, output_hidden_states=True, **sizes))
        ids = torch.arange(12).reshape(2, 6)
        return model, dict(input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0)
    """
    result = run_cell(source, "onnx-legacy", "onnxruntime")
    assert (result.status, result.message) == ("pass", "")
    assert not any("own state" in note for note in result.notes)


def test_a_model_that_branches_in_its_graph_can_still_be_exported(check):
    body = "return torch.cond(x.sum() > 0, lambda: x * 2, lambda: x.cos())"
    result = check(body, route=("onnx", "onnxruntime"))
    assert (result.status, result.message) == ("pass", "")


@pytest.mark.parametrize(("seed", "status"), [("", "invalid"), ("torch.manual_seed(0); ", "fail")])
def test_a_random_op_is_named_once_the_model_has_run(check, seed, status):
    result = check(f"{seed}return x + torch.randn_like(x)", diagnose=True)
    assert result.status == status
    assert (
        "aten.randn_like at model.py:11 draws random numbers: pass the noise in" in result.message
    )
    assert [(one.op, one.kind) for one in result.blockers] == [
        ("aten.randn_like", "random numbers")
    ]
    assert "run" in result.seconds


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("compare=lambda a, b: a['logits']", "Case.compare raised"),
        ("compare=3", "Case.compare must be a function"),
        ("tolerance=Tolerance(rtol=float('inf'))", "rtol must be a finite number"),
        ("tolerance=Tolerance(atol=float('nan'))", "atol must be a finite number"),
        ("tolerance=Tolerance(atol='1e-3')", "atol must be a finite number"),
        ("notes=[3]", "Case.notes must be a list of strings"),
        ("notes=None", "Case.notes must be a list of strings"),
        ("dynamic={'x': [0]}", "Case.dynamic must look like"),
        ("samples=lambda: [torch.ones(3, 4)]", "sample 1 is a Tensor"),
        ("samples=lambda: []", "yields nothing"),
        ("samples=lambda: [Inputs(torch.ones(3, 4))], metric=max", "Case.metric fails on sample 1"),
    ],
)
def test_a_fault_in_the_case_is_the_models_own(check, case, words):
    result = check("return x * 2", case=case)
    assert result.status == "invalid"
    assert words in result.message
