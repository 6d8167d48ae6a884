"""Whole cells: a Mask R-CNN that loads in Python and not in C++, and what tracing bakes in."""

import shlex
import subprocess

import torch

MASK_RCNN = "models/mask_rcnn.py:build"


def test_mask_rcnn_does_not_load_without_torchvisions_ops(run_cell, suite):
    result = run_cell(MASK_RCNN, "script", "libtorch")
    assert (result.status, result.stage) == ("fail", "load")
    assert "torchvision::nms" in result.message
    assert "recipe torchvision-ops" in result.message
    assert {"torchvision.nms", "torchvision.roi_align"} <= result.confirmed_ops
    command = shlex.split(result.commands[-1])
    again = subprocess.run(command, cwd=suite.folder / "cell", input=b"", capture_output=True)
    assert b"Unknown builtin op: torchvision::nms" in again.stdout


def test_mask_rcnn_passes_with_them_on_real_detections(run_cell, suite):
    result = run_cell(MASK_RCNN, "script", "libtorch", ["torchvision-ops"])
    assert result.status == "pass", result.message
    assert "torchvision::nms has a kernel for cpu" in result.notes
    (losses, [found]), _ = torch.load(suite.folder / "cell/outputs-1.pt", weights_only=False)
    assert not losses
    assert len(found["boxes"]) > 0


def test_mask_rcnn_without_detections_is_no_pass(run_cell, repository):
    source = f"""
        import sys
        sys.path.append({str(repository / "models")!r})
        import mask_rcnn

        def build():
            case = mask_rcnn.build()
            case.module.roi_heads.score_thresh = 1.0
            return case
    """
    result = run_cell(source, "script", "libtorch", ["torchvision-ops"])
    assert (result.status, result.stage) == ("invalid", "reference")
    assert "empty" in result.message


BRANCHES = """
    from torch_conformance import Case, Inputs

    class Model(nn.Module):
        def forward(self, x):
            if x.sum() > 0:
                return x * 2
            return x - 1

    def build():
        return Case(Model(), [Inputs(torch.arange(4.0)), Inputs(-torch.arange(4.0))])
"""


def test_a_branch_that_tracing_baked_in_is_a_mismatch_with_its_warning(run_cell):
    result = run_cell(BRANCHES, "trace", "libtorch")
    assert (result.status, result.stage) == ("fail", "compare")
    assert "baked in by tracing: aten.is_nonzero at model.py:7" in result.message
    assert any("TracerWarning at model.py:7" in warning for warning in result.warnings)
    assert run_cell(BRANCHES, "script", "libtorch").status == "pass"


COUNTS = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x):
            {update}
            return self.total * 2

    def build():
        return Model(), (torch.arange(4.0),)
"""


def test_a_buffer_updated_in_place_matches_over_several_calls(run_cell):
    result = run_cell(COUNTS.format(update="self.total.add_(x)"), "trace", "libtorch")
    assert result.status == "pass", result.message
    assert result.comparison.calls > 1


def test_a_buffer_whose_assignment_tracing_drops_is_caught(run_cell):
    source = COUNTS.format(update="self.total = self.total + x")
    assert run_cell(source, "trace", "libtorch").status == "fail"
    assert run_cell(source, "script", "libtorch").status == "pass"


def test_attention_is_traced_once_its_fast_path_is_off(run_cell):
    plain = run_cell("models/vit.py:build", "trace", "libtorch")
    assert (plain.status, plain.stage) == ("fail", "export")
    assert "aten::_native_multi_head_attention" in plain.message
    mended = run_cell("models/vit.py:build", "trace", "libtorch", ["no-attention-fast-path"])
    assert mended.status == "pass", mended.message
