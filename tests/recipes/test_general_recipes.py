"""The recipes that act before conversion leave eager results as they were."""

from pathlib import Path

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from torch_conformance import Job
from torch_conformance.backends.mlir.reference_model import validate
from torch_conformance.backends.mlir.tosa import TosaOptions
from torch_conformance.recipes.buffers import persistent_buffers
from torch_conformance.recipes.outputs import drop_none_outputs
from torch_conformance.recipes.state import ExplicitState
from torch_conformance.recipes.views import flatten_dynamic_views, reshape_views


class MergedHeads(torch.nn.Module):
    def forward(self, x):
        heads = x.view(2, 4, 2, 3).transpose(1, 2)
        with torch.no_grad():
            attended = scaled_dot_product_attention(heads, heads, heads)
            merged = attended.transpose(1, 2).contiguous().view(8, 6)
        # A write through a view must still reach the tensor behind it.
        doubled = x * 2
        doubled.view(-1)[0] = 7
        return merged, doubled.view(6, 8)


def test_reshaped_views_compute_the_same_once_decomposed():
    x = torch.linspace(-1, 1, 48).view(2, 4, 6)
    program = torch.export.export(MergedHeads(), (x,))
    reshape_views(program)
    program.validate()
    torch.testing.assert_close(program.run_decompositions().module()(x), MergedHeads()(x))


class WritesMergedHeads(torch.nn.Module):
    def forward(self, x):
        attended = scaled_dot_product_attention(*[x.transpose(1, 2)] * 3).transpose(1, 2)
        attended.view(8, 6)[0].mul_(2)
        return attended + 1


def test_a_view_that_is_written_through_does_not_become_a_copy():
    program = torch.export.export(WritesMergedHeads(), (torch.randn(2, 4, 2, 3),))
    reshape_views(program)
    with pytest.raises((ValueError, RuntimeError), match="Cannot view a tensor"):
        program.run_decompositions()


def test_flattened_views_compute_the_same_at_other_sizes():
    model, other = torch.nn.Linear(3, 4), torch.linspace(-1, 1, 105).view(5, 7, 3)
    shapes = (dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC),)
    program = torch.export.export(model, (torch.ones(2, 4, 3),), dynamic_shapes=shapes)
    torch.testing.assert_close(flatten_dynamic_views(program).module()(other), model(other))


def test_persistent_buffers_reach_the_state_dict():
    norm = torch.nn.BatchNorm1d(3).eval()
    norm.register_buffer("running_mean", torch.arange(3.0), persistent=False)
    model, x = torch.nn.Sequential(norm), torch.ones(2, 3)
    before = model(x)
    persistent_buffers(model)
    assert "0.running_mean" in model.state_dict()
    assert torch.equal(model(x), before)


class WithNone(torch.nn.Module):
    def forward(self, x):
        return {"cache": None, "sum": x + 1, "more": (None, x * 2)}


def test_dropping_none_keeps_the_other_outputs_and_the_original():
    x = torch.arange(3.0)
    original = torch.export.export(WithNone(), (x,))
    torch.testing.assert_close(drop_none_outputs(original).module()(x), (x + 1, x * 2))
    torch.testing.assert_close(original.module()(x), WithNone()(x))


def test_the_export_script_in_the_docs_writes_valid_tosa(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
    monkeypatch.chdir(tmp_path)
    blocks = [part.split("```")[0] for part in page.split("```python")[1:]]
    exec(next(block for block in blocks if "torch_mlir" in block), {})
    validate(tmp_path / "model.mlirbc", TosaOptions().validation_flags(), Job(tmp_path))
    assert (tmp_path / "valid.mlirbc").exists()


def test_state_written_without_a_new_version_becomes_explicit():
    model = ExplicitState(torch.nn.BatchNorm1d(1, momentum=1.0))
    x = torch.tensor([[1.0], [3.0]])

    _, state = model(x, state=model.initial_state(x))

    assert [one.item() for one in state] == [2.0, 2.0, 1]
