import pytest

ROUND = """
class Round(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

snap = Round.apply

"""
PACKED = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(4, 4)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
        return self.rnn(packed)[1]

def build():
    return Model(), (torch.randn(3, 2, 4), torch.tensor([3, 2]))
"""


def test_all_the_places_that_need_data_are_listed_with_what_to_change(run_cell, small):
    lines = (
        "rows = x[x[:, 0] > 0]",
        "x = x + sum(row for row in rows)",
        "x = torch.from_numpy(x.numpy() * 2)",
        "return x + 1 if x.sum() > 0 else x",
    )

    result = run_cell(small(*lines), "export", "coreml")

    assert [(one.code, one.kind, one.confirmed) for one in result.blockers] == [
        (lines[0], "data-dependent size", True),
        (lines[1], "data-dependent size", True),
        (lines[2], "unsupported Python", False),
        (lines[3], "data-dependent branch", False),
    ]
    assert {one.module for one in result.blockers} == {""}
    assert "torch.where" in result.diagnosis_note


def test_a_packed_sequence_is_blamed_on_the_packing(run_cell):
    first = run_cell(PACKED, "export", "coreml").blockers[0]

    assert (first.op, first.kind) == ("aten._pack_padded_sequence", "data-dependent size")
    assert first.code.startswith("packed =")


def test_an_autograd_function_is_named_where_it_is_called(run_cell, small, blamed):
    result = run_cell(ROUND + small("y = snap(x * 4)", "return y + x"), "trace", "coreml")

    assert blamed(result) == {"Round.apply": "y = snap(x * 4)"}


def test_what_only_the_first_call_does_is_named(run_cell, small, blamed):
    lines = (
        "if self.table is None:",
        "    self.table = torch.arange(4.0)",
        "return x + self.table",
    )

    result = run_cell(small(*lines, setup="self.table = None"), "trace", "coreml")

    assert blamed(result) == {"aten.arange": lines[1].strip()}


def test_the_line_that_fixes_a_dynamic_size_is_named(run_cell, small, blamed):
    lines = ("y = x.relu()", "return y + torch.ones(len(x), 4)")

    result = run_cell(small(*lines), "export", "coreml", shapes="dynamic")

    assert blamed(result) == {"python": lines[1]}
    assert "== 3" in result.blockers[0].detail


def test_the_layer_whose_fixed_length_is_used_is_named(run_cell, small):
    lines = ("a = self.a(x)[0]", "b = self.b(x)[0]", "return a + x[:, :1].expand_as(b) * b")
    source = small(*lines, setup="self.a, self.b = nn.GRU(4, 4), nn.GRU(4, 4)")

    result = run_cell(source, "onnx", "onnxruntime", shapes="dynamic")

    assert [(one.op, one.module) for one in result.blockers if one.confirmed] == [("aten.gru", "b")]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("return x.new_zeros(int(x.argmax()) + 1) + x.sum()", "data-dependent size"),
        ("return x * math.sqrt(float(x.abs().max()))", "data-dependent number"),
        (
            "return batched_nms(x[x[:, 0] > 0], x[x[:, 0] > 0, 0], x[x[:, 0] > 0, 1], 0.5)",
            "data-dependent size",
        ),
    ],
)
def test_the_kind_fits_the_use_and_the_line_is_the_users(run_cell, small, line, kind):
    imports = "import math\nfrom torchvision.ops import batched_nms\n"

    result = run_cell(imports + small(line), "export", "coreml")

    assert {(one.kind, one.code) for one in result.blockers if one.confirmed} == {(kind, line)}
