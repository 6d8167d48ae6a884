"""The user's float32 model, in a cell that has cast it or changed it by recipes."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.contracts.flattening import input_tensors, tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.execution.building import build_in_float32
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import same
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.samples import with_targets


class Float32Model:
    """It is built anew, and only if it is needed."""

    def __init__(self, cell: Cell, job: Job) -> None:
        self._cell, self._job = cell, job
        self._outputs: list[torch.Tensor] = []

    @functools.cached_property
    def _case(self) -> Case:
        with contextlib.chdir(Path.cwd()):
            return build_in_float32(self._cell, self._job)

    @functools.cached_property
    def eager(self) -> Eager:
        return Eager(self._case.module, self._case.inputs[0])

    @functools.cached_property
    def _samples(self) -> Iterator[tuple[int, tuple[Inputs, Any]]]:
        return enumerate(with_targets(self._case.samples() if self._case.samples else ()), start=1)

    def call(self, call: Call) -> Call:
        """With the float32 model's outputs. It must be given every call, in order."""
        if self._cell.eager_precision == "float32":
            return call
        inputs = self.inputs_of(call)
        inputs = [self._outputs[call.fed[n]] if n in call.fed else x for n, x in enumerate(inputs)]
        made = self.eager.call(replace(call, inputs=inputs, precise=None))
        self._outputs = tensors_in(made.expected)
        return made

    def inputs_of(self, call: Call) -> list[torch.Tensor]:
        """As the user gave them, since the cast may have rounded them or made them infinite."""
        given = self._case.inputs
        if call.sample is not None:
            with contextlib.chdir(self._cell.source.folder):
                found = next((x for number, (x, _) in self._samples if number == call.sample), None)
            given = [found] if found else []
        for tensors in map(input_tensors, given):
            pairs = zip(tensors, call.inputs, strict=False)
            if all(same(tensor.to(cast.dtype), cast) for tensor, cast in pairs):
                return list(tensors)
        return self._own_inputs(call)

    def _own_inputs(self, call: Call) -> list[torch.Tensor]:
        """In the model's types. Any further inputs are state that a recipe has made explicit."""
        pairs = zip(call.inputs, input_tensors(self._case.inputs[0]), strict=False)
        return [tensor.to(own.dtype) for tensor, own in pairs]

    def alone(self, calls: Sequence[Call]) -> tuple[Eager, list[Call]]:
        """The model in its first state, and the calls in a form that it takes in any order."""
        self.eager.snapshot.restore()
        return self.eager, [replace(x, inputs=self._own_inputs(x), fed={}) for x in calls]
