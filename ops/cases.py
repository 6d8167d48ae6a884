"""The op suite's models: `aten_add` has all of that op's samples, `aten_add__2` only the second."""

import functools
import json
from pathlib import Path

import torch
from samples import VALUE_SETS, from_json

from torch_conformance import Inputs
from torch_conformance.tensors.reference.calls import SampledCase

SAMPLES = Path(__file__).with_name("samples.jsonl")
#: They read no value from their inputs.
FACTORIES = {"arange", "fill", "full", "full_like", "scalar_tensor"}


class Calls(torch.nn.Module):
    """The samples side by side: each has its own inputs and outputs."""

    def __init__(self, samples):
        super().__init__()
        self.samples = samples

    def forward(self, witness=None, **tensors):
        outputs = {name: sample.call(tensors[name]) for name, sample in self.samples.items()}
        # The engine rejects a model that is blind to its input.
        return outputs if witness is None else {**outputs, "witness": -witness}


def case_of(samples):
    """`samples` are one op's, by name."""

    def inputs(number, value_set):
        tensors = {}
        for name, sample in samples.items():
            defined = value_set if value_set in sample.sets else next(iter(sample.sets))
            tensors[name] = sample.tensors(defined, sample.sets[defined])
            if sample.op in FACTORIES:
                tensors["witness"] = torch.arange(3.0) + number
        return Inputs(**tensors)

    notes = [f"{name}: {sample}, from OpInfo {sample.origin}" for name, sample in samples.items()]
    notes.append("Input sets: " + ", ".join(f"{n} {name}" for n, name in enumerate(VALUE_SETS, 1)))
    return SampledCase(
        Calls(samples).eval(), [inputs(*one) for one in enumerate(VALUE_SETS)], notes=notes
    )


def _build(op, number):
    with SAMPLES.open(encoding="utf-8") as file:
        lines = [line for line in file if line.startswith(f'{{"op":"{op}",')]
    return case_of(
        {
            f"sample{position}": json.loads(line, object_hook=from_json)
            for position, line in enumerate(lines, start=1)
            if number in ("", str(position))
        }
    )


def __getattr__(name):
    if not name.startswith("aten_"):
        raise AttributeError(name)
    op, _, number = name.removeprefix("aten_").partition("__")
    return functools.partial(_build, op, number)
