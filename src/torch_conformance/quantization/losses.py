"""The layers whose rounding costs most, and which of them must stay in float32."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch_conformance.contracts.backend import Runner
from torch_conformance.core.record import Blocker, LayerLoss
from torch_conformance.quantization.formats.simulation import Simulation
from torch_conformance.quantization.noise import decibels, noisiest

#: How many sources of noise are found, and how many runs the search for them may take.
NAMED = 5
RUNS = 40


@dataclass(frozen=True)
class Source:
    """One rounding, and the noise at the model's outputs when nothing else is rounded."""

    site: Blocker
    #: The layers that must be float for the rounding to go.
    layers: Sequence[str]
    noise: float


def noisiest_of(
    sites: Sequence[Blocker], layers: Sequence[Sequence[str]], noise_of: Callable[[range], float]
) -> Iterator[Source]:
    for at, noise in itertools.islice(noisiest(len(sites), noise_of, RUNS), NAMED):
        if noise:
            yield Source(sites[at], layers[at], noise)


def quantization_noise(
    quantized: Simulation, unquantized: Simulation, noise_of: Callable[[Runner, Runner], float]
) -> tuple[list[Source], float]:
    """The worst sources, and the noise of all. `noise_of` takes a runner and its baseline."""
    found, total = list[Source](), 0.0

    def search(
        sites: Sequence[Blocker], layers: Sequence[Sequence[str]], runner: Callable[[range], Runner]
    ) -> float:
        baseline = runner(range(0))
        found.extend(noisiest_of(sites, layers, lambda some: noise_of(runner(some), baseline)))
        return noise_of(runner(range(len(sites))), baseline)

    if sites := quantized.activations:
        total += search(sites, quantized.layers_around, lambda some: quantized.runner(only=some))
    kept = {site.module for site in quantized.float_weights}
    weights = [at for at, x in enumerate(unquantized.float_weights) if x.module not in kept]
    if sites := [unquantized.float_weights[at] for at in weights]:
        total += search(
            sites,
            [[site.module or ""] for site in sites],
            lambda some: unquantized.runner(rounded=[weights[at] for at in some]),
        )
    return sorted(found, key=lambda source: -source.noise), total


def by_layer(sources: Sequence[Source]) -> list[LayerLoss]:
    noise: dict[tuple[str, str | None], float] = defaultdict(float)
    for source in sources:
        noise[source.site.module or "", source.site.source] += source.noise
    return [
        LayerLoss(module=module, source=line, sqnr_db=decibels(ratio))
        for (module, line), ratio in sorted(noise.items(), key=lambda item: -item[1])[:NAMED]
    ]


def enough_layers(sources: Sequence[Source], total: float, margin_db: float) -> list[str]:
    """The fewest whose noise makes up the margin that is missing. `sources` come worst first."""
    layers, excess = list[str](), total * (1 - 10 ** (margin_db / 10))
    for source in sources:
        layers += source.layers
        if (excess := excess - source.noise) <= 0:
            break
    return list(dict.fromkeys(layers))
