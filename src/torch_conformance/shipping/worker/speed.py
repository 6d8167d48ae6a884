"""A saved file's speed beside eager's, from a few calls. `check --measure` takes more care."""

import time
from collections.abc import Callable
from typing import Any

import torch

from torch_conformance.contracts.backend import SelfTimed
from torch_conformance.contracts.flattening import with_input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Measurements
from torch_conformance.execution.measuring import in_float32
from torch_conformance.execution.prepare import Prepared
from torch_conformance.shipping.worker.file_runner import FileRunner
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.reference.eager import fresh

#: Calls are timed for about this long, within these counts. The fastest was disturbed least.
SECONDS, FEWEST_CALLS, MOST_CALLS = 0.3, 3, 30


def measure_speed(cell: Cell, prepared: Prepared, runner: FileRunner, job: Job) -> Measurements:
    assert prepared.subject
    module, template = prepared.subject.module, prepared.subject.signature.inputs
    example = inputs = prepared.subject.inputs
    if cell.recipes or cell.axes.precision != "float32":
        eager, inputs = in_float32(cell, example, job)
        module, template = eager.module, eager.template

    def call_file() -> float:
        took = _seconds(runner.model, list(runner.arrays(example).values()))
        return runner.model.last_call_seconds if isinstance(runner.model, SelfTimed) else took

    def call_eager() -> float:
        arguments = with_input_tensors(template, fresh(inputs))
        return _seconds(module, *arguments.args, **arguments.kwargs)

    own = _times(call_file)
    torch.set_num_threads(job.threads)
    return Measurements(
        latency_seconds=min(own),
        eager_latency_seconds=min(_times(call_eager)),
        calls=len(own),
        threads=job.threads,
    )


@torch.no_grad()
def _seconds(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> float:
    started = time.perf_counter()
    function(*args, **kwargs)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def _times(call: Callable[[], float]) -> list[float]:
    times: list[float] = []
    while len(times) < FEWEST_CALLS or (len(times) < MOST_CALLS and sum(times) < SECONDS):
        times.append(call())
    return times
