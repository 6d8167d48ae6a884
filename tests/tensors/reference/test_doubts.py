"""A pass is a claim about every input that the file takes, so each doubt is settled or fails."""

import pytest

ONNX, TRACE = ("onnx", "onnxruntime"), ("trace", "libtorch")
LINEAR = "self.fc = nn.Linear(4, 4)"
ROWS = {"inputs": "torch.randn(2, 8, 4)", "case": "dynamic={'x': {0: 'batch', 1: 'rows'}}"}
COUNTER = "self.register_buffer('calls', torch.zeros(()))"
#: No scale of the input reaches the other side of this.
RARE = "(x[0, 0] - 2 * x[1, 1]).sin().abs()"


def failure_of(result):
    assert result.status == "fail", result.message
    return result.failure, result.message


@pytest.mark.parametrize(
    "body",
    [
        f"return x * 2 if {RARE} > 1e-9 else x",
        f"return x * 2 if {RARE}.item() > 1e-9 else x",
        f"return x * 2 if {RARE}.numpy() > 1e-9 else x",
        f"return x * 2 if {RARE}.data > 1e-9 else x",
        f"return x * 2 if torch.tensor([{RARE}]) > 1e-9 else x",
        "return x if torch.equal(x, x.new_full((3, 4), 7.0)) else x * 2",
        "return x * len(x[x.sin() != 7])",
        "return x if 777 < x[0, 0].item() - x[0, 1].item() < 778 else x * 2",
        "return x * len(x[x != 7][:2])",
        "return sum(row for row in x[x[:, 0].sin() != 7])",
        f"return x * 2 if {RARE} < 1e-9 and x[0, 1] > 1e9 and x[1, 0] > 1e9 else x",
        f"return x if {RARE} > 1e-9 else (torch._assert(x[0, 1] > 1e9, 'no'), x * 2)[1]",
        "y = torch.zeros(2); y[0] = x[0, 0]; return x if y.sum().sin() == 7 else x * 2",
    ],
)
def test_a_value_of_the_data_in_a_trace_fails_though_no_call_shows_it(check, body):
    result = check(body)
    assert failure_of(result)[0] == "baked-in"
    assert {(one.kind, one.source[-11:]) for one in result.blockers} == {
        ("baked in by tracing", "model.py:11")
    }


@pytest.mark.parametrize(
    "body",
    [
        "return x / int(x.shape[1]) if x.shape[0] > 2 else x",
        "return x * self.fc.weight.max().item()",
        "assert x.isfinite().all(); return x * 2",
        "assert x.min() > -1e30 or x.max() < 0, (x.min().item(), x.max().item()); return x * 2",
        "x.max() > 1e30 and x.min() > 0 and print(x.min().item(), x.max().item()); return x * 2",
        "assert x.max().item() < 1e30; return x * 2",
        "print('peak', x.max().item()); return x * 2",
        "kept = x[x[:, 0] > x[:, 0].min()]; return kept.sum(0) / int(kept.shape[1])",
        "return x * 2 if torch.ones_like(x).all() else x",
        "return x + x.data.new_ones(4)",
        "return sum(x.unbind(1)) + x[: (x[:, 0] > x[0, 0]).sum() + 1].sum()",
    ],
)
def test_what_a_tracer_warns_of_without_harm_passes_with_no_caveat(check, body):
    result = check(body, init=LINEAR)
    assert (result.status, result.message, result.comparison.caveats) == ("pass", "", [])


@pytest.mark.parametrize("route", [ONNX, ("onnx-legacy", "onnxruntime")])
@pytest.mark.parametrize(
    ("test", "size"), [("x.shape[1] > 700", "rows=70"), ("x.shape[1] % 23 == 0", "rows=23")]
)
def test_the_other_side_of_a_branch_on_a_size_is_run(check, route, test, size):
    result = check(f"return x * (2 if {test} else 3)", **ROWS, route=route, shapes="dynamic")
    assert size in failure_of(result)[1]


@pytest.mark.parametrize(
    "lines",
    [
        [f"if {RARE} < 1e-9:", "    assert x[0, 1] > 1e9", "    return x * 2"],
        [
            f"near = bool({RARE} < 1e-9)",
            "far = bool(x.sin()[0, 1] > 2)",
            "x = x * (1 + (near and far))",
        ],
        ["if self.tripped: return x * 2", "if x.sin()[0, 1] > 2: self.tripped = True"],
    ],
)
def test_a_traced_branch_is_followed_past_its_first_condition(check, lines):
    result = check("\n        ".join([*lines, "return x + 1"]), init="self.tripped = False")
    assert failure_of(result)[0] == "baked-in"


@pytest.mark.parametrize(
    ("route", "how", "failure"),
    [
        (ONNX, "size=44", "values"),
        (("onnx-legacy", "onnxruntime"), "size=44", "values"),
        (ONNX, "scale_factor=0.7, mode='linear'", "shape"),
    ],
)
def test_a_resizing_is_run_at_sizes_whose_ratio_rounds_badly(check, route, how, failure):
    case = "dynamic={'x': {2: torch.export.Dim('n', min=2, max=320)}}"
    body = f"return nn.functional.interpolate(x, {how})"
    result = check(body, "torch.randn(1, 2, 20)", case=case, route=route, shapes="dynamic")
    assert failure_of(result)[0] == failure


@pytest.mark.parametrize("route", [ONNX, ("onnx-legacy", "onnxruntime")])
def test_a_handler_that_the_data_decides_on_fails(check, route):
    lines = ["try: peak = x[x.sin() < 7].max()", "except RuntimeError: peak = 0", "return x - peak"]
    result = check("\n        ".join(lines), route=route)
    assert "the export has no `except`" in failure_of(result)[1]


def test_a_branch_on_a_size_that_is_too_large_to_try_fails(check):
    body = "return x.softmax(-1) * (2 if x.shape[1] > 50_000 else 3)"
    result = check(body, **ROWS, route=ONNX, shapes="dynamic")
    assert "assumes rows <= 50000, and batch=2, rows=50001 is too large" in failure_of(result)[1]
    assert result.blockers[0].source.endswith("model.py:11")


def test_a_size_that_a_trace_holds_as_a_number_fails(check):
    result = check("return x * (2 if len(x) > 900 else 3)", shapes="dynamic")
    assert failure_of(result)[0] == "baked-in"


def test_a_branch_on_a_size_is_no_fault_within_the_declared_range(check):
    case = "dynamic={'x': {1: torch.export.Dim('rows', max=32)}}"
    body = "return x * (2 if x.shape[1] > 32 else 3)"
    result = check(body, ROWS["inputs"], case=case, route=ONNX, shapes="dynamic")
    assert (result.status, result.comparison.caveats) == ("pass", [])


def test_the_sizes_that_the_model_itself_refuses_are_not_asked_for(check):
    init = "self.conv, self.places = nn.Conv1d(4, 4, 3), nn.Parameter(torch.randn(20))"
    body = "return self.conv(x.mT + self.places[: x.shape[1]])"
    result = check(body, **ROWS, init=init, route=ONNX, shapes="dynamic")
    assert (result.status, result.message, result.comparison.caveats) == ("pass", "", [])


@pytest.mark.parametrize(
    ("init", "body"),
    [
        (COUNTER, "self.calls += 1; return x * torch.where(self.calls > 5000, 2, 3)"),
        ("self.calls = 0", "self.calls += 1; return x * (2 if self.calls % 999 == 0 else 3)"),
        ("self.log = []", "self.log.append(0); return x * (2 if len(self.log) > 999 else 3)"),
        (
            "self.register_buffer('peak', torch.tensor(1e9))",
            "self.peak.add_((x.max() - self.peak).relu()); return x * self.peak",
        ),
    ],
)
def test_state_that_a_later_call_reads_fails_a_route_that_keeps_none(check, init, body):
    result = check(body, init=init)
    assert failure_of(result)[0] == "lost-state"
    assert result.blockers[0].source.endswith("model.py:11")


@pytest.mark.parametrize(
    ("route", "recipes"), [(TRACE, []), (ONNX, ["explicit-state"])], ids=["kept", "explicit"]
)
def test_such_state_passes_where_the_file_has_it(check, route, recipes):
    body = "self.calls += 1; return x * torch.where(self.calls > 5000, 2, 3)"
    result = check(body, init=COUNTER, route=route, recipes=recipes)
    assert (result.status, result.message, result.comparison.caveats) == ("pass", "", [])


@pytest.mark.parametrize(
    ("init", "body"),
    [
        ("self.calls = 0", "self.calls += 1; return x * 2"),
        (COUNTER, "self.calls += x.sum(); return x * 2"),
        ("self.last = None", "self.last = x.sin(); return self.last * 2"),
        ("self.log = []", "self.log.append(x.mean()); return x * 2"),
    ],
)
def test_state_that_nothing_reads_is_harmless(check, init, body):
    result = check(body, init=init)
    assert (result.status, result.message, result.comparison.caveats) == ("pass", "", [])


SATURATES = {"body": "return nn.functional.logsigmoid(x)", "route": ONNX}


def test_a_second_input_set_does_not_switch_the_derived_ones_off(check):
    result = check(**SATURATES, sets="Inputs(torch.rand(3, 4)), Inputs(torch.rand(3, 4))")
    assert "(derived input set, input x from -" in failure_of(result)[1]


def test_declared_values_are_all_that_is_asked(check):
    assert (
        check(**SATURATES, inputs="torch.rand(3, 4)", case="values={'x': (-2, 9)}").status == "pass"
    )
    result = check(**SATURATES, inputs="torch.rand(3, 4)", case="values={'x': (-5000, 9)}")
    assert "input x from -5e+03 to 9" in failure_of(result)[1]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("values={'x': (0, 1)}", "input set 1 has values of x outside its range"),
        ("values={'y': (0, 1)}", "Case.values: unknown input 'y'"),
        ("values={'x': (1, 0)}", "with the least value first"),
        (
            "samples=lambda: [Inputs(torch.randn(1, 4))] * 3",
            "none of the 3 samples can be compared",
        ),
    ],
)
def test_a_domain_that_the_inputs_contradict_is_invalid(check, case, words):
    result = check("return x * 2", case=case)
    assert (result.status, words in result.message) == ("invalid", True), result.message


@pytest.mark.parametrize("row", [0, 517, 999])
@pytest.mark.parametrize("shift", [0, 200])
def test_every_row_of_a_table_is_reached(check, row, shift):
    init = f"self.table = nn.Embedding(1000 + {shift}, 2)"
    wrong = f"(ids == {row})[..., None] * float(torch.jit.is_tracing())"
    body = f"return self.table(ids + {shift}) + {wrong}"
    result = check(body, "torch.tensor([[3, 15, 29, 40]])", "ids", init)
    assert failure_of(result)[0] == "values"


def test_a_branch_that_only_the_file_lacks_is_aimed_at(check):
    far = "torch.where((x.norm() > 9e4) & (x.norm() < 11e4), x, 2 * x)"
    result = check(f"return 2 * x if torch.jit.is_tracing() else {far}")
    assert failure_of(result)[0] == "values"


def test_a_result_that_depends_on_the_layout_in_memory_fails(check):
    result = check("return x * (2 if x.is_contiguous() else 3)")
    assert "not contiguous in memory" in failure_of(result)[1]


@pytest.mark.parametrize(
    "factor",
    [
        "2 if x.shape[0] * x.shape[1] > 65536 else 3",
        "1 + (x.shape[1] - 2048) * 1e-6 if x.shape[1] > 2048 else 1",
        "2 if x.shape[0] > 64 and x.shape[1] > 64 else 3",
        "2 if x.shape[0] == 1 and x.shape[1] > 16 else 3",
    ],
)
def test_a_branch_on_sizes_that_hides_at_its_edge_is_found(check, factor):
    result = check(f"return x * ({factor})", **ROWS, route=ONNX, shapes="dynamic")
    assert failure_of(result)[0] == "values"


def test_a_column_of_whole_numbers_is_varied_too(check):
    table = "torch.cat([torch.tensor([[1.0], [0], [2]]), torch.rand(3, 3)], 1)"
    result = check("return nn.functional.logsigmoid(-x[:, 0]) + x[:, 1]", table, route=ONNX)
    assert failure_of(result)[0] in ("values", "not-finite")


def test_a_model_that_looks_for_nan_gets_some(check):
    result = check("return x.nan_to_num(1.0 + torch.jit.is_tracing())")
    assert "with nan" in failure_of(result)[1]


@pytest.mark.parametrize("step", ["x.where(x != -999, 0)", "x.clamp(-5000, 5000)"])
def test_a_value_that_the_model_looks_for_is_tried(check, step):
    assert (
        failure_of(check(f"return x * 2 if torch.jit.is_tracing() else {step} * 2"))[0] == "values"
    )


def test_a_write_that_only_far_values_cause_is_seen(check):
    assert failure_of(check("return x.clamp_(-5000, 5000) * 2"))[0] == "input-write"


def test_counts_that_happen_to_be_zero_or_one_are_no_mask(check):
    body = "return (n.clamp(max=9) if torch.jit.is_tracing() else n) * 2"
    assert failure_of(check(body, "torch.tensor([0, 1, 1])", "n"))[0] == "values"


def test_a_timestamp_goes_past_32_bits(check):
    narrowed = "(at % 2**32 if torch.jit.is_tracing() else at)"
    result = check(
        f"return {narrowed} // 3600 % 24",
        "torch.tensor([1000, 90_000, 7])",
        "at",
        case="values={'at': (0, 1e18)}",
    )
    assert "to 1000000000000000000" in failure_of(result)[1]


def test_state_in_an_object_that_is_called_counts(check):
    step = "lambda self: setattr(self, 'n', self.n + 1) or self.n > 999"
    init = f"self.late = type('Late', (), {{'__call__': {step}}})(); self.late.n = 0"
    assert failure_of(check("return x * (2 if self.late() else 3)", init=init))[0] == "lost-state"


@pytest.mark.parametrize(
    ("masked", "status"), [("mask[:, None]", "pass"), ("bias[:, None]", "fail")]
)
def test_a_wholly_masked_row_of_an_attention_must_stay_finite(check, masked, status):
    bias = "bias = torch.zeros(2, 1, 5).masked_fill(~mask, -torch.inf)"
    body = f"{bias}; return nn.functional.scaled_dot_product_attention(x, x, x, {masked})"
    inputs = "torch.randn(2, 1, 5, 4), (torch.arange(5) < torch.tensor([[5], [3]]))[:, None]"
    result = check(body, inputs, "x, mask", case="values={'x': (-9, 9)}", route=ONNX)
    assert result.status == status, result.message
