"""A mutation test of the verdict: how many injected faults are caught, and is an honest route red?

    python benchmarks/truth.py faults [--seed N] [--models NAME ...]
    python benchmarks/truth.py honest EXPORTER/BACKEND ... [--precisions P ...] [--dynamic]

docs/comparison.md has the method and the figures.
"""

import argparse
import collections
import contextlib
import functools
import io
import itertools
import random
import tempfile
from pathlib import Path

import torch
import truth_models
import truth_weak_spots
from truth_faults import FAR, Faulty, domain_faults, size_faults, static_faults

from torch_conformance import Artifact, Backend, Job, Stage, Status
from torch_conformance.core.axes import VALUES, Axes
from torch_conformance.core.errors import InvalidModel
from torch_conformance.execution.building import build
from torch_conformance.execution.comparing import run_and_compare
from torch_conformance.execution.original import subject_for, take_reference
from torch_conformance.runner.cells import CellRunner
from torch_conformance.sources.source import name_source
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call
from torch_conformance.tensors.reference.blindness import computing_layers

HERE = Path(__file__).parent.resolve()
#: A fault that passes is tried on this many inputs that the product has not seen.
FRESH_INPUTS = 24
#: It changes the function if it moves an output by this share of what the inputs move it, and by
#: this many times what eager's own rounding does.
SMALLEST_EFFECT = 1e-3
TIMES_ROUNDING = 4
COLUMNS = ("caught", "missed", "no effect")


class InEager(Backend):
    takes = frozenset()

    def load(self, compiled, job):
        return compiled


def cell_of(name, precision, shapes, route="export/linalg"):
    source = name_source(f"truth_models.py:{name}", HERE)
    axes = Axes(precision=precision, shapes=shapes)
    return Cell(name, source, *route.split("/"), axes=axes, diagnose=False)


def fresh_inputs(cell, original, far):
    """From the model's own generator: of sizes from 1 to 9 or 50, and some 40 times as large."""
    torch.manual_seed(1)
    sizes, dtype = random.Random(1), getattr(torch, cell.axes.precision)
    for number in range(FRESH_INPUTS):
        drawn = truth_models.DRAW[cell.model]()
        n, t = (50 if number == at else sizes.randint(1, 9) for at in (0, 1))
        other = truth_models.DRAW[cell.model](n=n, t=t)
        if original.domain.axes and original.domain.fits(other, drawn):
            drawn = other
        scale = 40 if far and number % 4 == 0 else 1
        yield [(one * scale).to(dtype) if one.is_floating_point() else one for one in drawn]


def results(runner, inputs):
    """For each output and each input after the call: its values in all the calls, end to end."""
    calls = []
    for tensors in inputs:
        # Every other call lies transposed in memory.
        turned = len(calls) % 2
        given = [
            x.mT.contiguous().mT.clone() if turned and x.ndim > 1 else x.clone() for x in tensors
        ]
        calls.append([*runner(given), *given])
    return [joined(parts) for parts in zip(*calls, strict=True)]


def joined(parts):
    return torch.cat([one.double().flatten().nan_to_num() for one in parts])


class Oracle:
    """Tells whether a fault changes the model's function, without the product's comparison."""

    def __init__(self, cell, original, far):
        self.inputs = list(fresh_inputs(cell, original, far))
        self.right = results(Faulty(original), self.inputs)
        precise = original.eager.in_float32([Call("", one, None) for one in self.inputs])
        exact = [joined(parts) for parts in zip(*(one.results() for one in precise), strict=False)]
        self.floors = [SMALLEST_EFFECT * (one - one.mean()).norm() for one in self.right]
        for at, (right, wide) in enumerate(zip(self.right, exact, strict=False)):
            if right.shape == wide.shape:
                self.floors[at] = max(self.floors[at], TIMES_ROUNDING * (right - wide).norm())

    def effect(self, runner):
        """The relative L2 error of the output that changes most, or 0."""
        sides = zip(results(runner, self.inputs), self.right, self.floors, strict=True)
        moved = [((got - right).norm(), right.norm(), floor) for got, right, floor in sides]
        return max(
            (float(error / size) for error, size, floor in moved if error > floor), default=0
        )


def inject(cell, seed, job):
    """Each fault, its column, and for a survivor its effect."""
    try:
        original = take_reference(cell, build(cell, job), job)
    except InvalidModel as error:
        print(f"invalid: {cell.id}: {error}")
        return
    subject, reference = subject_for(original, None)
    artifact = Artifact("eager", None, subject.inputs)
    backend = InEager(InEager.options_type())
    oracle = functools.cache(lambda far: Oracle(cell, original, far))

    def verdict(runner):
        return run_and_compare(cell, backend, runner, artifact, reference, job)

    assert (honest := verdict(Faulty(original))).status is Status.PASS, (cell.id, honest.message)
    layers = list(computing_layers(original.eager, reference.calls[0]))
    choose = random.Random(f"{seed} {cell.id}").choice
    if cell.axes.shapes == "dynamic":
        faults = size_faults(layers, choose)
    else:
        writes = cell.model in truth_models.WRITERS
        faults = static_faults(layers, len(subject.inputs), writes, choose)
        faults += domain_faults(original, layers, choose)
    for fault in faults:
        outcome = verdict(fault.runner(original))
        if outcome.status is Status.FAIL:
            assert outcome.stage is Stage.COMPARE, (cell.id, fault, outcome.message)
            yield fault, "caught", None
            continue
        if not (effect := oracle(fault.family == FAR).effect(fault.runner(original))):
            yield fault, "no effect", None
        else:
            yield fault, "missed", effect


def in_exports(arguments):
    """The faults that a real exporter makes of a weak spot in a model, and how each cell ends."""
    names = [name for name in arguments.models if name in truth_weak_spots.HOSTS]
    with CellRunner() as runner, tempfile.TemporaryDirectory() as folder:
        for model, (spot, (family, shapes)) in itertools.product(
            names, truth_weak_spots.SPOTS.items()
        ):
            source = name_source(f"truth_weak_spots.py:{spot}__{model}", HERE)
            axes = Axes(shapes=shapes)
            cell = Cell(model, source, "onnx-legacy", "onnxruntime", axes=axes, diagnose=False)
            result = runner.run(cell, Path(folder, "cell"))
            assert result.stage in (Stage.RUN, Stage.COMPARE), (spot, cell.id, result.message)
            if result.status is Status.PASS:
                print(f"missed: {model}: {spot}")
            yield family, "missed" if result.status is Status.PASS else "caught"


def faults(arguments):
    counts = collections.defaultdict(collections.Counter)
    for family, column in in_exports(arguments):
        for row in (family, "float32", "~all"):
            counts[row][column] += 1
    for cell in cells(arguments, ["static", "dynamic"]):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
            for fault, column, effect in inject(cell, arguments.seed, Job(Path(folder))):
                for row in (fault.family, cell.axes.precision, "~all"):
                    counts[row][column] += 1
                if effect:
                    print(f"missed: {cell.model} {cell.axes.precision}: {fault} ({effect:.1e})")
    print(f"{'':16}{''.join(f'{column:>10}' for column in COLUMNS)}  caught")
    for row, found in sorted(counts.items()):
        share = found["caught"] / max(found["caught"] + found["missed"], 1)
        figures = "".join(f"{found[column]:10}" for column in COLUMNS)
        print(f"{row.strip('~'):16}{figures}  {share:.1%}")


def honest(arguments):
    """A cell that stops before it has run says nothing about the comparison."""
    counts = collections.Counter()
    with CellRunner() as runner, tempfile.TemporaryDirectory() as folder:
        for route in arguments.routes:
            for cell in cells(arguments, ["dynamic" if arguments.dynamic else "static"], route):
                result = runner.run(cell, Path(folder, "cell"))
                judged = result.status is Status.INVALID or result.stage is Stage.COMPARE
                judged = judged or result.stage is Stage.RUN
                end = ("red" if result.status.is_failure else "green") if judged else "not run"
                counts[route, end] += 1
                if end == "red":
                    print(f"red: {cell.id}: {result.message}", flush=True)
    for (route, end), count in sorted(counts.items()):
        print(f"{route:28}{end:8}{count:4}")


def cells(arguments, shapes, *route):
    for name in arguments.models:
        for precision in arguments.precisions:
            yield from (cell_of(name, precision, one, *route) for one in shapes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["faults", "honest"])
    parser.add_argument("routes", nargs="*")
    parser.add_argument("--models", nargs="+", default=list(truth_models.DRAW))
    parser.add_argument("--precisions", nargs="+", default=VALUES["precision"])
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    {"faults": faults, "honest": honest}[given.what](given)
