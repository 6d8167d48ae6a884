"""The layers whose quantization costs most."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from torch_conformance.contracts.backend import Runner
from torch_conformance.core.record import Blocker, LayerLoss
from torch_conformance.quantization.formats.simulation import Simulation
from torch_conformance.quantization.noise import decibels, noise_ratio, noisiest
from torch_conformance.tensors.comparison.outputs import Outputs

#: How many layers are named, and how many runs the search for them may take.
NAMED = 5
RUNS = 40


def lossiest(
    quantized: Simulation, unquantized: Simulation, outputs_of: Callable[[Runner], list[Outputs]]
) -> list[LayerLoss]:
    """By the noise at the model's outputs, with one tensor quantized at a time."""
    noise: dict[tuple[str, str | None], float] = defaultdict(float)

    def search(sites: Sequence[Blocker], runner: Callable[[range], Runner]) -> None:
        exact = outputs_of(runner(range(0))) if sites else []

        def noise_of(chosen: range) -> float:
            return noise_ratio(outputs_of(runner(chosen)), exact) or 0.0

        for at, ratio in itertools.islice(noisiest(len(sites), noise_of, RUNS), NAMED):
            noise[sites[at].module or "", sites[at].source] += ratio

    search(quantized.activations, lambda chosen: quantized.runner(only=chosen))
    search(unquantized.float_weights, lambda chosen: unquantized.runner(rounded=chosen))
    return [
        LayerLoss(module=module, source=source, sqnr_db=decibels(ratio))
        for (module, source), ratio in sorted(noise.items(), key=lambda item: -item[1])[:NAMED]
        if ratio
    ]
