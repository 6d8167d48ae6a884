"""Inside a worker: what a route costs in time, memory and size, beside eager PyTorch."""

import contextlib
import ctypes
import gc
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
import torch

from torch_conformance.contracts.backend import Backend, Runner, SelfTimed
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.flattening import input_tensors, tensors_in, with_input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.shipping import Names
from torch_conformance.core import host
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.record import Measurements
from torch_conformance.core.vocabulary import THROUGH
from torch_conformance.execution.building import build_in_float32
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.route import route
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.reference.eager import Eager, fresh

WARM_UP_CALLS = 3
#: Calls are timed for about `SECONDS`, but no fewer and no more than these.
MIN_CALLS, MAX_CALLS = 5, 200
SECONDS = 1.0

Tensors = Sequence[torch.Tensor]


def measure(cell: Cell, prepared: Prepared, job: Job) -> Measurements:
    """Route the cell again, and time its first call. Raises StageFailure if the route fails."""
    assert prepared.artifact is not None and prepared.reference is not None
    torch.set_num_threads(job.threads)
    figures, reference = Measurements(threads=job.threads), prepared.reference
    loaded = _Recorder(figures)
    nested: list[Any] = []

    def nest(outputs: Tensors) -> Any:
        made = reference.nest(outputs)
        nested[:] = nested or [made]
        return made

    # Without its samples, a quantized model would be calibrated into another file.
    samples = reference.samples if cell.axes.quantization != "none" else None
    watched = replace(reference, nest=nest, samples=samples)
    outcome = route(cell, prepared.artifact, watched, job, load=loaded.load)
    if outcome.status not in THROUGH:
        raise StageFailure(outcome.message)
    if loaded.backend and loaded.runner and loaded.outputs and loaded.backend.has_latency():
        times = _time(loaded.runner, loaded.inputs, job.device)
        figures.latency_seconds, figures.latency_spread_seconds = _median_and_spread(times)
        figures.calls = len(times)
    else:
        figures.note = "no latency: it is emulated, or not executed"
    if loaded.backend and not loaded.backend.cannot_ship():
        figures.artifact_bytes = loaded.saved_bytes(loaded.backend, job)

    eager, inputs = in_float32(cell, reference.calls[0].inputs, job)
    if outcome.comparison and (fidelity := outcome.comparison.fidelity):
        figures.float32_relative_l2 = fidelity.relative_l2
    elif nested:
        figures.float32_relative_l2 = _error(nested[0], eager.once(inputs))

    def call(tensors: Tensors) -> Any:
        arguments = with_input_tensors(eager.template, tensors)
        return eager.module(*arguments.args, **arguments.kwargs)

    torch.set_num_threads(job.threads)
    with torch.no_grad():
        times = _time(call, inputs, job.device)
    figures.eager_latency_seconds, figures.eager_latency_spread_seconds = _median_and_spread(times)
    return figures


def in_float32(cell: Cell, inputs: Tensors, job: Job) -> tuple[Eager, Tensors]:
    """The model built anew, since recipes and the axes have changed the prepared one."""
    case = build_in_float32(cell, job)
    # Any further inputs are state that a recipe has made explicit.
    pairs = zip(inputs, input_tensors(case.inputs[0]), strict=False)
    return Eager(case.module, case.inputs[0]), [tensor.to(own.dtype) for tensor, own in pairs]


@dataclass
class _Recorder:
    """Stands in for a backend's `load`, and keeps what it takes to call the model again."""

    figures: Measurements
    backend: Backend | None = None
    compiled: Any = None
    runner: Runner | None = None
    #: Of the first call, as the backend took and returned them.
    inputs: Tensors = ()
    outputs: Tensors = ()

    def load(self, backend: Backend, compiled: Any, artifact: Artifact, job: Job) -> Runner:
        self.backend, self.compiled = backend, compiled
        if backend.has_latency():
            # A quantizer has brought the runtime's own code into memory, so every route must.
            backend.load(compiled, job)(fresh(artifact.inputs))
        before, started = _reset_peak_memory(), time.perf_counter()
        self.runner = runner = backend.load(compiled, job)
        load_seconds = time.perf_counter() - started

        def run(inputs: Tensors) -> Tensors:
            if self.outputs:
                return runner(inputs)
            self.inputs, outputs = fresh(inputs), runner(inputs)
            if backend.has_latency():
                self.figures.load_seconds = load_seconds
                self.figures.runtime_memory_bytes = before and max(0, _peak_memory() - before)
            self.outputs = fresh([x for x in outputs if x is not None])
            return outputs

        return run

    def saved_bytes(self, backend: Backend, job: Job) -> int:
        names = Names(
            [f"input_{n}" for n in range(len(self.inputs))],
            [f"output_{n}" for n in range(len(self.outputs))],
        )
        with tempfile.TemporaryDirectory() as folder:
            backend.save(self.compiled, Path(folder), names, job)
            return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def _time(call: Callable[[Tensors], Any], inputs: Tensors, device: str) -> list[float]:
    times: list[float] = []
    while len(times) < WARM_UP_CALLS + MIN_CALLS or (
        len(times) < WARM_UP_CALLS + MAX_CALLS and sum(times[WARM_UP_CALLS:]) < SECONDS
    ):
        # A model may write to its inputs.
        copies = fresh(inputs)
        started = time.perf_counter()
        call(copies)
        if device == "cuda":
            torch.cuda.synchronize()
        elapsed = time.perf_counter() - started
        times.append(call.last_call_seconds if isinstance(call, SelfTimed) else elapsed)
    return times[WARM_UP_CALLS:]


def _median_and_spread(times: Sequence[float]) -> tuple[float, float]:
    lower, median, upper = statistics.quantiles(times)
    return median, upper - lower


def _error(actual: Any, exact: Any) -> float | None:
    pairs = zip(tensors_in(actual), tensors_in(exact), strict=False)
    errors = [
        float((got.cpu().to(want.dtype) - want.cpu())[finite].norm() / want.cpu()[finite].norm())
        for got, want in pairs
        if want.is_floating_point() and got.shape == want.shape
        if want.cpu()[finite := want.cpu().isfinite()].any()
    ]
    return max(errors, default=None)


def _reset_peak_memory() -> int | None:
    """What this process holds now, from which its peak starts again. Only Linux can do that."""
    if host.OS != "linux":
        return None
    # What the compiler has freed would be reused by the runtime, and so not be counted.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _peak_memory()


def _peak_memory() -> int:
    """Of this process, and of any that serves it as the runtime."""
    own, total = psutil.Process(), 0
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            total += sum(int(size) << 10 for size in re.findall(r"VmHWM:\s*(\d+)", status))
    return total
