"""Routes that compute something else than the model, in ways that one call does not show."""

import pytest

ONNX, LIBTORCH = ("onnx", "onnxruntime"), ("trace", "libtorch")
IDS = "torch.tensor([[3, 1, 4, 1, 5, 9]])"
MASK = "torch.tensor([[1, 1, 1, 1, 0, 0]])"
LINEAR = "self.fc = nn.Linear(4, 4)"


def failed(result):
    assert (result.status, result.stage) == ("fail", "compare"), result.message
    return result.message


@pytest.mark.parametrize(
    ("body", "inputs", "parameters"),
    [
        ("return ids * mask / mask.sum().item()", f"{IDS}, {MASK}", "ids, mask"),
        ("return ids + 0.5 if mask.all() else ids * mask * 1.0", f"{IDS}, {MASK}", "ids, mask"),
        ("return ids * mask * (1.0 if mask.any() else 2) + ids", f"{IDS}, {MASK}", "ids, mask"),
        ("return ids / ids.max().item()", IDS, "ids"),
        ("return ids * (2 if (ids == 0).any() else 3)", IDS, "ids"),
        ("return x * (2 if (x == 0).any() else 3)", "torch.randn(3, 4)", "x"),
        ("return x * (2 if x.min() < 0 else 3)", "torch.randn(3, 4)", "x"),
        ("return s.log() + (x if x.sum() > 0 else 2 * x)", "torch.rand(4), torch.rand(4)", "s, x"),
        (
            "return (ids + torch.tensor(kind.tolist())) * mask",
            f"{IDS}, torch.zeros(1, 6).long(), torch.ones(1, 6).long()",
            "ids, kind, mask",
        ),
    ],
)
def test_a_value_that_tracing_baked_in_is_caught(check, body, inputs, parameters):
    assert "derived input set" in failed(check(body, inputs, parameters))


def test_a_network_behind_an_offset_is_judged_by_what_the_inputs_change(check):
    body = "return 101325 + 5 * {} + 0 * x"
    baked = check(body.format("torch.tensor(self.fc(x).tolist())"), init=LINEAR)
    assert "limit" in failed(baked)
    assert "what the inputs change" in baked.comparison.rule
    assert check(body.format("self.fc(x)"), init=LINEAR).status == "pass"


def test_a_change_that_rounding_hides_is_named(check):
    result = check("return 1e6 + x / 4", "torch.rand(3, 4)", case="values={'x': (0, 1)}")
    assert result.status == "pass"
    assert "a constant would match too" in result.comparison.caveats[0]


WRITE = {"inputs": "torch.randn(3, 4), torch.randn(3, 2, 4)", "parameters": "x, cache"}


@pytest.mark.parametrize("route", [("onnx-legacy", "onnxruntime"), ONNX])
def test_a_lost_write_to_an_input_fails(check, route):
    result = check("y = cache.sum(1); cache[:, -1] = x; return y * x", **WRITE, route=route)
    assert "the write to input cache is lost" in failed(result)
    assert result.failure == "input-write"


def test_a_write_that_is_handed_back_passes(check):
    assert check("cache[:, -1] = x; return x * 2, cache", **WRITE).status == "pass"


@pytest.mark.parametrize(
    ("init", "body", "call"),
    [
        (
            "self.register_buffer('line', torch.zeros(20, 3, 4))",
            "y = x + self.line[0]; self.line.copy_(torch.cat([self.line[1:], x[None]])); return y",
            21,
        ),
        ("self.n = 0", "self.n += 1; return x * (2 if self.n > 40 else 3)", 41),
        ("self.seen = []", "self.seen.append(x); return x * 2 + self.seen[-9:][0] * 3", 2),
    ],
)
def test_state_is_followed_until_it_shows(check, init, body, call):
    assert f"(call {call}," in failed(check(body, init=init))


def test_dimensions_of_different_names_get_different_sizes(check):
    result = check(
        "return x * (1.0 if x.shape[0] >= y.shape[0] else 2.0) + y.mean()",
        "torch.randn(4, 2), torch.randn(4, 2)",
        "x, y",
        case="dynamic={'x': {0: 'queries'}, 'y': {0: 'keys'}}",
        shapes="dynamic",
    )
    assert "queries=5, keys=6" in failed(result)


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("return x * (2 if x.shape[0] > 1 else 3)", "batch=1"),
        ("return x * 0 + (x if x.shape[0] != 2 else x[:1])", "batch=3"),
    ],
)
def test_a_batch_of_one_is_run_and_extended_with_other_rows(check, body, size):
    assert size in failed(check(body, "torch.randn(1, 4)", shapes="dynamic"))


@pytest.mark.parametrize(("test", "size"), [("> 1", "rows=1"), ("< 40", "rows=40")])
def test_both_ends_of_a_range_are_run(check, test, size):
    case = "dynamic={'x': {0: torch.export.Dim('rows', min=1, max=40)}}"
    result = check(f"return x * (2 if x.shape[0] {test} else 3)", case=case, shapes="dynamic")
    assert size in failed(result)


def test_a_range_that_the_model_does_not_take_is_invalid(check):
    case = "dynamic={'x': {0: torch.export.Dim('rows', max=99)}}"
    result = check("return x + torch.ones(50, 4)[: len(x)]", case=case, shapes="dynamic")
    assert result.status == "invalid"
    assert "allows rows=99, but eager PyTorch rejects it" in result.message


def test_layers_that_the_outputs_are_blind_to_are_named(check):
    init = f"{LINEAR}; self.act = nn.GELU(); self.drop = nn.Dropout()"
    result = check("return self.drop(self.fc(x)) + 1e-6 * self.act(x)", init=init)
    assert result.status == "pass"
    [caveat] = result.comparison.caveats
    assert "return zeros: GELU in act." in caveat
    assert caveat in result.notes


def test_the_warning_that_every_recurrent_layer_causes_is_no_caveat(check):
    result = check("return self.rnn(x)[0]", init="self.rnn = nn.GRU(4, 2)", route=ONNX)
    assert any("_flat_weights" in warning for warning in result.warnings)
    assert (result.status, result.comparison.caveats) == ("pass", [])


def test_an_input_that_cannot_be_varied_is_named(check):
    body = "assert gain.tolist() == [2, 2, 2]; return x * gain"
    result = check(body, "torch.randn(3), torch.full((3,), 2.0)", "x, gain")
    [caveat] = result.comparison.caveats
    assert "took no other value that was tried for input gain" in caveat


def test_a_dimension_starts_at_one(check):
    assert "batch=1" in failed(check("return x * (2 if x.shape[0] > 1 else 3)", shapes="dynamic"))


def test_a_layer_whose_result_is_thrown_away_is_no_caveat(check):
    result = check("self.fc(x); return x * 2", init=LINEAR)
    assert (result.status, result.comparison.caveats) == ("pass", [])
