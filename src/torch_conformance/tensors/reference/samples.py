"""A model's real samples with eager's results, kept on disk so that any number fits."""

import io
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import torch

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.flattening import input_tensors, tensors_in, with_tensors
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.calls import ChosenCalls, completed
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager, fresh
from torch_conformance.tensors.reference.given import check_structure, keywords_in_order

#: So many samples are in memory at once.
CHUNK = 4
#: A generator that never ends would fill the disk.
MAX_SAMPLES = 10_000


class SampleFile:
    """Calls, which can be read any number of times, also in a fork. The file has no name."""

    def __init__(self, first: Call) -> None:
        self._first = first
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]
        #: How many samples were left out, because the cell does not take their sizes.
        self.skipped = 0
        #: Makes a call fit a module that a recipe has given more inputs.
        self.adapt: Callable[[Call], Call] = lambda call: call

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, call: Call) -> None:
        # Flat, since the class of a model's outputs may not be one that pickle can find again.
        flat = replace(call, expected=tensors_in(call.expected), precise=tensors_in(call.precise))
        if len(flat.expected) != len(tensors_in(self._first.expected)):
            raise InvalidModel(f"{call.label} gives other outputs than the first input set")
        torch.save(flat, data := io.BytesIO())
        self._ends.append(self._ends[-1] + self._file.write(data.getbuffer()))
        self._file.flush()

    def __getitem__(self, at: int) -> Call:
        start, end = self._ends[at], self._ends[at + 1]
        data = io.BytesIO(os.pread(self._file.fileno(), end - start, start))
        flat: Call = torch.load(data, weights_only=False)
        precise = with_tensors(self._first.expected, flat.precise) if flat.precise else None
        expected = with_tensors(self._first.expected, flat.expected)
        return self.adapt(replace(flat, expected=expected, precise=precise))

    def __iter__(self) -> Iterator[Call]:
        return (self[at] for at in range(len(self)))


def record_samples(
    samples: Iterable[tuple[Inputs, Any]],
    eager: Eager,
    chosen: ChosenCalls,
    domain: Domain,
    precision: str,
) -> SampleFile:
    first = chosen.calls[0]
    file = SampleFile(first)

    def wanted() -> Iterator[Call]:
        for number, (given, target) in enumerate(samples, start=1):
            if number > MAX_SAMPLES:
                raise InvalidModel(f"Case.samples yields more than {MAX_SAMPLES} samples")
            label, inputs = f"sample {number}", keywords_in_order(given, eager.template)
            check_structure(inputs, tensors := input_tensors(inputs), eager.template, label)
            if domain.fits(tensors, first.inputs) and domain.allows(domain.sizes(tensors)):
                domain.check(tensors, label, first.names)
                tensors = fresh(tensors)
                yield Call(label, tensors, None, names=first.names, sample=number, target=target)
            else:
                file.skipped += 1

    calls = (_evaluated(eager.call, call) for call in wanted())
    with eager.restoring():
        if chosen.stateful:
            # A backend meets the samples in the state that the other calls have left.
            list(eager.stream(chosen.calls))
        while chunk := list(itertools.islice(calls, CHUNK)):
            for call in chunk if chosen.stateful else completed(eager, chunk, precision):
                file.append(call)
    if not len(file) and not file.skipped:
        raise InvalidModel("Case.samples yields nothing")
    if not len(file):
        others = " within the ranges of its dimensions" if domain.axes else ""
        shapes = ", ".join(str(list(one.shape)) for one in first.inputs)
        raise InvalidModel(
            f"none of the {file.skipped} samples can be compared, since this cell takes the sizes "
            f"of the first input set ({shapes}){others}. Give samples of those sizes, or declare "
            "the sizes that vary in Case.dynamic and use dynamic shapes"
        )
    return file


def _evaluated(evaluate: Callable[[Call], Call], call: Call) -> Call:
    try:
        return evaluate(call)
    except Exception as error:
        raise InvalidModel(f"eager PyTorch fails on {call.label}: {describe(error)}") from error


def with_targets(yielded: Iterable[Any]) -> Iterator[tuple[Inputs, Any]]:
    for number, sample in enumerate(yielded, start=1):
        inputs, target = (
            sample if isinstance(sample, tuple) and len(sample) == 2 else (sample, None)
        )
        if not isinstance(inputs, Inputs):
            raise InvalidModel(
                f"sample {number} is a {type(sample).__name__}: Case.samples must yield "
                "Inputs(...) or (Inputs(...), target)"
            )
        yield inputs, target
