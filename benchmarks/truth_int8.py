"""A mutation test of the verdict on int8: faults of integer kernels, put into ONNX Runtime's file.

    python benchmarks/truth_int8.py [--seed N] [--models NAME ...]

docs/quantization.md has the method and the figures.
"""

import argparse
import collections
import contextlib
import io
import random
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from truth import cell_of

from torch_conformance import Job, Stage, Status
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core.axes import Axes
from torch_conformance.execution.outcome import Stages
from torch_conformance.execution.prepare import prepare
from torch_conformance.execution.route import Route

MODELS = ["perceptron", "classifier", "convnet", "residual", "inverted_residual", "unet"]
MODELS += ["encoder", "vit", "audio", "recommender"]


class Graph:
    """A QDQ file, and one layer of it with a weight, chosen at random."""

    def __init__(self, file, choose):
        self.model = onnx.load(file)
        self.nodes = self.model.graph.node
        self.producers = {node.output[0]: node for node in self.nodes}
        self.constants = {one.name: one for one in self.model.graph.initializer}
        layers = [node for node in self.nodes if node.op_type in ("Conv", "Gemm", "MatMul")]
        self.layer = choose([node for node in layers if self.is_weight(node.input[1])])
        self.input, self.weight = (self.producers[name] for name in self.layer.input[:2])

    def is_weight(self, name):
        return name in self.producers and self.producers[name].input[0] in self.constants

    def change(self, node, position, function):
        """In a copy of the constant, which other nodes may share."""
        values = numpy_helper.to_array(self.constants[node.input[position]])
        node.input[position] = self.constant(np.asarray(function(values)).astype(values.dtype))

    def constant(self, values):
        name = f"fault_{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(values, name))
        return name


def zero_point_off_by_one(graph):
    graph.change(graph.input, 2, lambda point: point + 1 if point < 255 else point - 1)


def zero_point_ignored(graph):
    graph.change(graph.input, 2, lambda point: 0 if point else 128)


def scale_off_by_a_tenth(graph):
    graph.change(graph.input, 1, lambda scale: scale * 1.1)


def one_scale_for_all_channels(graph):
    graph.change(graph.weight, 1, lambda scales: np.full_like(scales, scales.flat[0]))


def scales_of_other_channels(graph):
    graph.change(graph.weight, 1, lambda scales: np.roll(scales, 1))


def weights_lose_four_bits(graph):
    graph.change(graph.weight, 0, lambda values: values // 16 * 16)


def saturates_at_half_the_range(graph):
    graph.change(graph.weight, 0, lambda values: values.clip(-32, 31))


def truncates_in_place_of_rounding(graph):
    for at, node in reversed(list(enumerate(graph.nodes))):
        if node.op_type == "QuantizeLinear":
            half = graph.constant(numpy_helper.to_array(graph.constants[node.input[1]]) / 2)
            lowered = helper.make_node("Sub", [node.input[0], half], [f"fault_value_{at}"])
            node.input[0] = lowered.output[0]
            graph.nodes.insert(at, lowered)


FAULTS = [
    zero_point_off_by_one,
    zero_point_ignored,
    scale_off_by_a_tenth,
    one_scale_for_all_channels,
    scales_of_other_channels,
    weights_lose_four_bits,
    saturates_at_half_the_range,
    truncates_in_place_of_rounding,
]


@dataclass(frozen=True)
class Faulty(Recipe):
    """Spoils each file that goes to the backend, in the same layer."""

    fault: object = None

    def apply(self, file):
        self.fault(graph := Graph(file, random.Random(self.name).choice))
        onnx.save(graph.model, faulty := file.with_name(f"faulty-{file.name}"))
        return faulty


def inject(name, seed, job):
    """Each fault's name, and the cell's outcome with it."""
    cell = cell_of(name, "float32", "static", "onnx-legacy/onnxruntime")
    cell = replace(cell, axes=Axes(quantization="int8"))
    prepared = prepare(cell, job, Stages())
    artifact, reference = prepared.artifact, prepared.reference

    def verdict(*recipes):
        route = Route.start(replace(cell, recipes=recipes), artifact, reference, job)
        # Not `route.load`, which would object that a fault has undone the fusion of a kernel.
        return route.compare(route.backend.load(route.convert(), job))

    honest = verdict()
    assert honest.status is Status.PASS, (name, honest.message)
    for fault in FAULTS:
        label = f"{seed} {name} {fault.__name__}"
        yield fault.__name__, verdict(Faulty(label, Point.IR, "", fault=fault))


def main(models, seed):
    onnxruntime.set_default_logger_severity(3)
    caught = collections.Counter()
    for name in models:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
            for fault, outcome in inject(name, seed, Job(Path(folder))):
                # A fault that only broke the file would be caught for no merit.
                assert outcome.stage is Stage.COMPARE, (name, fault, outcome.message)
                caught[fault] += outcome.status is Status.FAIL
                if outcome.status is not Status.FAIL:
                    print(f"survived: {name}: {fault} ({outcome.comparison.max_steps:g} steps)")
    for fault, count in caught.items():
        print(f"{fault:32}{count:3} of {len(models)} caught")
    print(f"{'all':32}{caught.total():3} of {len(models) * len(FAULTS)} caught")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    main(given.models, given.seed)
