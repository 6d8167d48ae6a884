import collections
import copy
import dataclasses
import subprocess
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
import torch

from torch_conformance import Inputs, Job, StageFailure, Subject
from torch_conformance.backends.libtorch import LibTorch, LibTorchOptions
from torch_conformance.backends.native import compiler, require_device
from torch_conformance.contracts.flattening import (
    Signature,
    input_tensors,
    numbers_as_tensors,
    tensors_in,
)
from torch_conformance.core.errors import Crash
from torch_conformance.core.host import gpus
from torch_conformance.exporters.torchscript import Script, Trace
from torch_conformance.recipes.libtorch import load_torchvision_ops

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit", "ignore::torch.jit.TracerWarning")
X = torch.tensor([1.0, -2.0, 3.0])
needs_gpu = pytest.mark.skipif(not gpus(), reason="needs an NVIDIA GPU")


@pytest.fixture
def reported():
    return collections.defaultdict(list)


@pytest.fixture
def load(tmp_path, reported):
    def load(module, inputs=None, exporter=Script, libraries=(), device="cpu"):
        inputs = inputs or Inputs(X.to(device))
        outputs = numbers_as_tensors(copy.deepcopy(module)(*inputs.args, **inputs.kwargs))
        job = Job(tmp_path, device, report=lambda field, value: reported[field].append(value))
        subject = Subject(module, Signature(inputs, outputs), input_tensors(inputs))
        backend = LibTorch(LibTorchOptions(libraries=libraries))
        return backend.load(backend.compile(exporter().export(subject, job), job), job)

    return load


@pytest.fixture(scope="module")
def demo_ops(tmp_path_factory):
    """The library for C++. In Python, where the reference runs, all of its ops work."""
    file = tmp_path_factory.mktemp("ops") / "libdemo.so"
    torch_folder = Path(torch.__file__).parent
    source = Path(__file__).with_name("demo_ops.cpp")
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{torch_folder}/include", f"-L{torch_folder}/lib"]
    subprocess.run([*compiler(), *flags, source, "-ltorch_cpu", "-o", file], check=True)
    library = torch.library.Library("demo", "DEF")
    for name in ("cpu_only", "cuda_only", "segfault"):
        library.define(f"{name}(Tensor x) -> Tensor")
        library.impl(name, torch.clone, "CompositeExplicitAutograd")
    yield file


class CpuOnly(torch.nn.Module):
    def forward(self, x):
        return torch.ops.demo.cpu_only(x) + 1


class CudaOnly(torch.nn.Module):
    def forward(self, x):
        return torch.ops.demo.cuda_only(x) + 1


class Segfaults(torch.nn.Module):
    def forward(self, x):
        return torch.ops.demo.segfault(x)


def test_a_users_library_is_loaded(load, demo_ops, reported):
    run = load(CpuOnly(), libraries=[demo_ops])
    assert reported["notes"] == ["demo::cpu_only has a kernel for cpu"]
    assert torch.equal(run([X])[0], X + 1)


def test_all_unknown_ops_are_named_at_load(load, demo_ops, reported):
    with pytest.raises(StageFailure, match=r"demo::cpu_only, demo::cuda_only: .*option libraries"):
        load(torch.nn.Sequential(CpuOnly(), CudaOnly()))
    assert [blocker.op for blocker in reported["blockers"]] == ["demo.cpu_only", "demo.cuda_only"]


@pytest.mark.parametrize("exporter", [Script, Trace])
@pytest.mark.parametrize(
    ("module", "op", "device"),
    [(CudaOnly, "cuda_only", "cpu"), pytest.param(CpuOnly, "cpu_only", "cuda", marks=needs_gpu)],
)
def test_a_missing_kernel_names_op_and_device(
    load, demo_ops, reported, exporter, module, op, device
):
    run = load(module(), exporter=exporter, libraries=[demo_ops], device=device)
    assert reported["notes"] == [f"demo::{op} has no kernel for {device}"]
    with pytest.raises(StageFailure, match=f"^demo::{op} has no kernel for {device}"):
        run([X.to(device)])
    [blocker] = reported["blockers"]
    assert (blocker.op, blocker.kind) == (f"demo.{op}", "no kernel")
    assert blocker.source.startswith(f"{__file__}:")
    assert blocker.code == f"return torch.ops.demo.{op}(x) + 1"


def test_a_runner_that_dies_names_the_signal(load, demo_ops):
    run = load(Segfaults(), libraries=[demo_ops])
    with pytest.raises(Crash, match="killed by SIGSEGV"):
        run([X])


@pytest.mark.parametrize(
    ("op", "status", "message"),
    [
        ("cuda_only", "fail", "demo::cuda_only has no kernel for cpu"),
        ("segfault", "crash", "SIGSEGV"),
    ],
)
def test_a_cell_reports_what_an_op_does_only_in_cpp(run_cell, demo_ops, op, status, message):
    source = f"""
        torch.library.define("demo::{op}", "(Tensor x) -> Tensor")
        torch.library.impl("demo::{op}", "cpu", torch.clone)

        class Model(nn.Module):
            def forward(self, x):
                return torch.ops.demo.{op}(x)

        def build():
            return Model(), (torch.randn(4),)
    """
    result = run_cell(source, "script", "libtorch", options={"libraries": [str(demo_ops)]})
    assert (result.status, result.stage) == (status, "run")
    assert message in result.message


def test_a_library_that_is_not_there_is_named(load, demo_ops, tmp_path):
    with pytest.raises(StageFailure, match=r"cannot load a library: .*libtypo\.so"):
        load(CpuOnly(), libraries=[tmp_path / "libtypo.so"])


def test_python_stays_out_of_the_process_even_with_torchvisions_ops(load):
    options = LibTorchOptions()
    load_torchvision_ops(options)
    run = load(torch.nn.ReLU(), libraries=options.libraries)
    runners = [child for child in psutil.Process().children() if child.name() == "runner"]
    mapped = {Path(area.path) for runner in runners for area in runner.memory_maps()}
    assert any(file.parent.name == "torchvision" for file in mapped)
    assert not any(file.name.startswith("libpython") for file in mapped)
    assert Path(torch.__file__).with_name("lib") / "libtorch_python.so" not in mapped
    assert torch.equal(run([X])[0], X.relu())


class Pair(NamedTuple):
    left: torch.Tensor
    right: torch.Tensor


# TorchScript refuses the methods that a dataclass generates, since they have no source.
@dataclasses.dataclass(init=False, repr=False, eq=False)
class Box:
    content: torch.Tensor

    def __init__(self, content: torch.Tensor):
        self.content = content


class Nested(torch.nn.Module):
    def forward(
        self,
        rows: list[dict[str, torch.Tensor]],
        pair: Pair,
        box: Box,
        scale: float = 2,
        mask: torch.Tensor | None = None,
    ):
        print("what a model prints is no answer")
        assert mask is not None
        pairs = [Pair(row["x"] * scale, pair.right) for row in rows]
        return {"pairs": pairs}, Box(box.content[mask]), None, 7


@pytest.mark.parametrize("exporter", [Script, Trace])
def test_nested_inputs_and_outputs_make_the_round_trip(load, exporter):
    rows = [{"x": X.half()}, {"x": X.expand(2, 3).t()}]
    inputs = Inputs(rows, mask=X > 5, pair=Pair(X, X.long()), box=Box(X.bfloat16()))
    outputs = load(Nested(), inputs, exporter)(input_tensors(inputs))
    expected = tensors_in(numbers_as_tensors(Nested()(*inputs.args, **inputs.kwargs)))
    torch.testing.assert_close(outputs, expected, rtol=0, atol=0)


class Accumulates(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        return self.total.add_(x).clone()


@pytest.mark.parametrize("exporter", [Script, Trace])
def test_buffers_carry_over_between_calls(load, exporter):
    run = load(Accumulates(), exporter=exporter)
    assert [run([X])[0][0].item() for _ in range(3)] == [1, 2, 3]


def test_the_reproducer_needs_only_torch_and_a_compiler(demo_ops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.jit.script(torch.nn.Sequential(CpuOnly(), Accumulates())).save("model.pt")
    source = LibTorch(LibTorchOptions(libraries=[demo_ops])).reproducer("script")
    assert "torch_conformance" not in source
    script = {"torch": torch}
    exec(source, script)
    run = script["load"]("model.pt", [X])
    assert [run([X])[0][0].item() for _ in range(2)] == [2, 4]
    script["load"].keywords["libraries"].clear()
    with pytest.raises(RuntimeError, match="Unknown builtin op: demo::cpu_only"):
        run([X])


class Refuses(torch.nn.Module):
    def forward(self, x):
        if x.numel() > 3:
            raise ValueError("too many")
        return x + x[:3]


@pytest.mark.parametrize(
    ("exporter", "message"), [(Script, "too many"), (Trace, r"The size of tensor a \(4\) must .*")]
)
def test_an_error_in_the_model_is_its_cause_and_line(load, exporter, message):
    run = load(Refuses(), exporter=exporter)
    with pytest.raises(StageFailure, match=rf"^{message} \(test_libtorch.py:\d+\)$"):
        run([torch.ones(4)])


def test_no_compiler_is_said_with_the_remedy(monkeypatch):
    assert LibTorch().missing("cpu") is None
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "no-such-compiler was not found: install one" in LibTorch().missing("cpu")


def test_outputs_from_the_cpu_fail_a_cuda_cell():
    with pytest.raises(StageFailure, match="fell back to the CPU"):
        require_device([X], "cuda")


class UpdatesStatistics(torch.nn.Module):
    def forward(self, x, mean, variance):
        return torch.nn.functional.batch_norm(x, mean, variance, training=True, momentum=1.0)


def test_a_write_that_keeps_the_tensors_version_comes_back_too(load):
    tensors = [torch.tensor([[1.0], [3.0]]), torch.zeros(1), torch.ones(1)]
    run = load(UpdatesStatistics(), Inputs(*(one.clone() for one in tensors)), Trace)
    run(tensors)
    assert [one.item() for one in tensors[1:]] == [2.0, 2.0]


class WritesToItsInput(torch.nn.Module):
    def forward(self, x, caches: list[torch.Tensor]):
        caches[1].add_(x)
        return x * 2


@pytest.mark.parametrize("exporter", [Script, Trace])
def test_a_write_to_an_input_comes_back_with_the_time_of_the_call(load, exporter):
    run = load(WritesToItsInput(), Inputs(X, [X.clone(), X.clone()]), exporter)
    tensors = [X.clone(), torch.zeros(3), torch.ones(3)]
    run(tensors)
    torch.testing.assert_close(tensors, [X, torch.zeros(3), X + 1])
    assert run.last_call_seconds > 0
