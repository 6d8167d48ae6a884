"""Building a cell's model, on its device and in its precision."""

import os
import random
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy
import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.contracts.flattening import input_tensors, with_input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Unavailable
from torch_conformance.core.messages import describe
from torch_conformance.execution.changed_module import put_in_eval_mode
from torch_conformance.quantization.casting import cast, uncast
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.reference.samples import with_targets


def build(cell: Cell, job: Job) -> Case:
    """The model in eval mode, on the cell's device and in its precision."""
    if cell.axes.device == "cuda":
        try:
            torch.cuda.init()
        except (RuntimeError, AssertionError) as error:
            raise Unavailable(f"torch cannot use CUDA on this host: {describe(error)}") from error
    os.chdir(cell.source.folder)
    sys.path.insert(0, str(cell.source.folder))
    # A model that sets no seed still gets the same weights in every cell and every run.
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)
    # Python would take its bytecode for a file that is edited again within the same second.
    with mock.patch.object(sys, "dont_write_bytecode", True):
        case = cell.source.load(dynamic=cell.axes.shapes == "dynamic")
    # Eager on one thread gives the same bits at any worker count, and leaves this process forkable.
    torch.set_num_threads(1)
    for note in case.notes:
        job.note(note)
    if any(part.training for part in case.module.modules()) and put_in_eval_mode(case.module):
        job.note("The model was in training mode, and was put in eval mode.")
    if cell.axes.device == "cuda":
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
    dtype = None if cell.eager_precision == "float32" else getattr(torch, cell.eager_precision)

    def place(inputs: Inputs) -> Inputs:
        moved = [
            tensor.to(cell.axes.device, dtype if tensor.is_floating_point() else None)
            for tensor in input_tensors(inputs)
        ]
        return with_input_tensors(inputs, moved)

    def samples() -> Iterator[tuple[Inputs, Any]]:
        assert case.samples is not None
        return ((place(inputs), target) for inputs, target in with_targets(case.samples()))

    return replace(
        case,
        samples=samples if case.samples else None,
        module=cast(case.module, cell.axes.device, dtype),
        inputs=[place(inputs) for inputs in case.inputs],
        resized=[place(inputs) for inputs in case.resized],
    )


def build_in_float32(cell: Cell, job: Job) -> Case:
    """The user's own model, built anew."""
    axes = cell.axes.model_copy(update={"precision": "float32"})
    case = build(replace(cell, axes=axes), replace(job, report=lambda field, value: None))
    return replace(case, module=uncast(case.module))
