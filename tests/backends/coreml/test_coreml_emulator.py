"""The emulator agrees with eager on what coremltools translates correctly, and knows its limits."""

import coremltools as ct
import numpy as np
import pytest
import torch
import torchvision
from coremltools.converters.mil import Builder as mb
from torch import nn
from torch.nn import functional as F

from torch_conformance import CannotExecute, StageFailure, Unavailable
from torch_conformance.backends.coreml import MlProgram
from torch_conformance.backends.coreml.emulator.interpreter import Emulator
from torch_conformance.backends.coreml.emulator.kernels import KERNELS
from torch_conformance.contracts.flattening import tensors_in

ROWS = torch.tensor([[4, 0, 1, 1, 3, 2], [4, 1, 0, 2, 3, 2]])


class Each(nn.ModuleList):
    def forward(self, x):
        return [layer(x) for layer in self]


@torch.jit.script
def grow_or_shrink(x):
    for _ in range(int((x > 0).sum())):
        x = x * 0.9 + 0.1
    return x * 2 if x[0, 0] > x[0, 1] else x - 1


def suppress(x):
    corners = x[:, :2] * 3
    return torchvision.ops.nms(torch.cat([corners, corners + 6], 1), x[:, 2], 0.3)


def convolutions():
    return Each(
        [
            nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
            nn.Conv2d(4, 2, (4, 3), padding="same"),
            nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
            nn.ConvTranspose2d(4, 2, 3, stride=(3, 2), padding=(0, 2), dilation=(1, 2)),
        ]
    )


def poolings():
    return Each(
        [
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
            nn.MaxPool2d(2, 2, 1, ceil_mode=True),
            nn.AvgPool2d(3, 2, 1),
            nn.AvgPool2d(4, 2, 1, ceil_mode=True),
            nn.AvgPool2d(4, 2, 1, ceil_mode=True, count_include_pad=False),
        ]
    )


def norms():
    batch = nn.BatchNorm2d(4)
    for tensor in (batch.weight, batch.bias, batch.running_mean, batch.running_var):
        nn.init.uniform_(tensor, 0.5, 2)
    return Each(
        [batch, nn.InstanceNorm2d(4), nn.SiLU(), nn.GELU(), nn.GELU("tanh"), nn.Hardswish()]
    )


def resizings(x):
    grid = x[:, :2].permute(0, 2, 3, 1)
    return (
        F.interpolate(x, size=(10, 13)),
        F.interpolate(x, size=(10, 13), mode="bilinear"),
        F.interpolate(x, size=(4, 13), mode="bilinear", align_corners=True),
        F.grid_sample(x, grid, padding_mode="reflection", align_corners=False),
        F.grid_sample(x, F.affine_grid(x[:, 0, :2, :3], [2, 4, 3, 5], True), align_corners=True),
        F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[..., 1:, 1:], 2),
    )


def pickings(x):
    return (
        x.gather(0, ROWS),
        x[ROWS],
        x[[0, 1], [2, -1]],
        x[1::2, -1],
        x[x > 0],
        x.scatter_add(0, ROWS, x[:2]),
        x.index_put((ROWS[0, :1],), x[:1]),
        x.sort(1, descending=True),
        x.topk(2, 0),
        x.cumsum(1),
        x.tril(1),
        torch.stack([x, -x], 2).reshape(len(x), -1),
        F.one_hot(x.argmax(1), 6),
        suppress(x),
    )


def assignments(x):
    y = x.clone()
    y[0] = x[1] * 2
    y[:, -1] = x[:, 0]
    y[1:5:2, 2:4] = x[:2, :2]
    y[2, 3] = 1.5
    return y


def recurrences():
    return Each([nn.LSTM(6, 4, bidirectional=True), nn.GRU(6, 4), nn.RNN(6, 4)])


def runner_for(artifact, job, **options):
    backend = MlProgram(MlProgram.options_type(**options))
    return backend.load(backend.compile(backend.convert(artifact, job), job), job)


@pytest.fixture(autouse=True)
def emulated_on_any_host(monkeypatch):
    monkeypatch.setattr("torch_conformance.core.host.OS", "linux")
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("build", "shape", "target"),
    [
        (convolutions, (2, 4, 7, 9), None),
        (poolings, (2, 4, 7, 9), None),
        (norms, (2, 4, 7, 9), None),
        (lambda: resizings, (2, 4, 7, 9), "iOS16"),
        (lambda: pickings, (5, 6), None),
        (lambda: pickings, (5, 6), "iOS18"),
        (lambda: assignments, (5, 6), None),
        (lambda: assignments, (5, 6), "iOS18"),
        (lambda: lambda x: F.softplus(x * 60, beta=2), (2, 4, 7, 9), None),
        (recurrences, (5, 2, 6), None),
        (lambda: lambda x: grow_or_shrink(x), (5, 6), None),
    ],
    ids=[
        "conv",
        "pool",
        "norm",
        "resize",
        "index",
        "index-ios18",
        "assign",
        "assign-ios18",
        "softplus",
        "recurrent",
        "control-flow",
    ],
)
def test_emulation_matches_eager_on_inputs_that_conversion_never_saw(
    build, shape, target, artifact_of, job
):
    model = build()
    run = runner_for(artifact_of(model, torch.randn(shape)), job, minimum_deployment_target=target)
    for x in (sample := torch.randn(shape), -sample):
        torch.testing.assert_close(run([x]), tensors_in(model(x)), check_dtype=False)


def test_scalars_and_masks_cross_an_interface_that_has_neither(artifact_of, job):
    def model(x, scale, mask):
        return (x * scale).sum(), scale * 2, (x > 0) & mask

    inputs = torch.tensor([1.0, -3.0]), torch.tensor(2.0), torch.tensor([True, True])
    outputs = runner_for(artifact_of(model, *inputs), job)(inputs)
    wanted = [torch.tensor(-4.0), torch.tensor(4.0), torch.tensor([1, 0], dtype=torch.int32)]
    torch.testing.assert_close(outputs, wanted)


def test_float16_compute_overflows_where_float32_does_not(artifact_of, job):
    x = torch.tensor([300.0, 2.0])
    artifact = artifact_of(lambda x: x * x, x)
    assert runner_for(artifact, job)([x])[0].tolist() == [90000, 4]
    assert runner_for(artifact, job, compute_precision="float16")([x])[0].tolist() == [np.inf, 4]


def test_a_size_that_tracing_baked_in_is_the_programs_fault(artifact_of, job):
    artifact = artifact_of(lambda x: x.reshape(len(x), 2, 3), torch.ones(5, 6), dynamic=[{0: "n"}])
    reported = {}
    job.report = reported.__setitem__
    with pytest.raises(StageFailure, match="reshape cannot take its operands"):
        runner_for(artifact, job)([torch.ones(3, 6)])
    assert reported["blockers"].op == "aten.reshape"
    assert "x.reshape(len(x), 2, 3)" in reported["blockers"].code


def test_operands_that_only_numpy_and_torch_take_are_the_programs_fault(artifact_of, job):
    x = torch.arange(18.0).reshape(3, 6)
    run = runner_for(artifact_of(lambda x: x.gather(1, ROWS), x[:2], dynamic=[{0: "n"}]), job)
    torch.testing.assert_close(run([x[1:]]), [x[1:].gather(1, ROWS)])
    with pytest.raises(StageFailure, match="gather_along_axis cannot take its operands"):
        run([x])


@pytest.mark.parametrize("build", [convolutions, poolings])
def test_windows_pass_their_type_rules_at_another_size(build, artifact_of, job):
    model, x = build(), torch.randn(3, 4, 7, 9)
    run = runner_for(artifact_of(model, x[:2], dynamic=[{0: "n"}]), job)
    torch.testing.assert_close(run([x]), tensors_in(model(x)))


def test_a_result_that_the_ops_definition_leaves_open_is_not_guessed(artifact_of, job):
    x = torch.randn(1, 1, 9, 9)
    run = runner_for(artifact_of(lambda x: F.interpolate(x, scale_factor=0.7), x), job)
    with pytest.raises(CannotExecute, match="does not say which of 9 pixels"):
        run([x])


def test_an_input_of_another_shape_is_refused_as_core_ml_would(artifact_of, job):
    run = runner_for(artifact_of(torch.relu, torch.ones(5, 6)), job)
    with pytest.raises(StageFailure, match=r"shape \[3, 6\], and the model takes \[5, 6\]"):
        run([torch.ones(3, 6)])


@pytest.mark.parametrize("broken", [lambda x: 1 / 0, lambda x: x[:1], lambda x: x.reshape(7)])
def test_a_broken_kernel_is_neither_converted_nor_failed(broken, artifact_of, job, monkeypatch):
    monkeypatch.setitem(KERNELS, "erf", broken)
    run = runner_for(artifact_of(torch.erf, torch.ones(3)), job)
    with pytest.raises(Unavailable, match="emulator broke at op erf"):
        run([torch.ones(3)])


def test_a_value_inferred_during_conversion_is_not_trusted():
    @mb.program(input_specs=[mb.TensorSpec((2,))])
    def program(x):
        # coremltools' inference overwrites where this op should add.
        total = mb.scatter_along_axis(data=[1.0, 2.0], indices=[0], updates=[5.0], mode="add")
        assert total.val.tolist() == [5, 2]
        return mb.add(x=x, y=total, name="y")

    outputs = Emulator(program.functions["main"], {}).predict({"x": np.zeros(2)})
    assert outputs["y"].tolist() == [6, 2]


def test_an_index_that_the_opset_forbids_is_the_programs_fault():
    @mb.program(input_specs=[mb.TensorSpec((1,))], opset_version=ct.target.iOS17)
    def program(x):
        return mb.gather(x=[1.0, 2.0], indices=mb.cast(x=x, dtype="int32"))

    with pytest.raises(StageFailure, match="index -1 is out of bounds"):
        Emulator(program.functions["main"], {}).predict({"x": np.array([-1.0])})
