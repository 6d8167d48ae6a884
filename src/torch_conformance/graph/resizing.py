"""The dynamic sizes at which a size, or a resizing, depends on how a ratio is rounded.

They are few, and a backend that rounds otherwise than PyTorch is right at all the others.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import sympy
import torch
from torch.export import ExportedProgram
from torch.utils._sympy.functions import CeilToInt, FloorToInt, TruncToInt

from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.guards import dimensions_of, evaluator
from torch_conformance.graph.ops import op_name
from torch_conformance.tensors.reference.domain import Domain, Sizes

#: Each dimension is searched up to this size, and gets at most so many calls.
LARGEST, MOST_CALLS = 1100, 6
#: For given sizes, the ways of computing that give something else than PyTorch's.
Disputes: TypeAlias = Callable[[Sizes], Iterator[str]]


def sizes_that_round(program: ExportedProgram, example: Sizes, domain: Domain) -> Iterator[Sizes]:
    names, _ = dimensions_of(program, domain.axes)
    places = [*_scaled_sizes(program, names), *_nearest_axes(program, names)]
    tested = {(at, way) for at, disputes in enumerate(places) for way in disputes(example)}
    for name, own in example.items() if places else ():
        found: dict[tuple[int, str], int] = {}
        # A model is likelier to take the sizes near its example's.
        for size in sorted(range(2, LARGEST), key=lambda n: abs(n - own)):
            for at, disputes in enumerate(places) if domain.allows({name: size}) else ():
                with contextlib.suppress(ZeroDivisionError):
                    for way in disputes(example | {name: size}):
                        found.setdefault((at, way), size)
        wanted = dict.fromkeys(size for key, size in found.items() if key not in tested)
        yield from (example | {name: size} for size in list(wanted)[:MOST_CALLS])


def _scaled_sizes(program: ExportedProgram, names: Mapping[Any, str]) -> Iterator[Disputes]:
    """Sizes such as `int(0.7 * length)`, which a backend may compute in float32."""

    def disputes(value: Callable[[Sizes], float], sizes: Sizes) -> Iterator[str]:
        exact = value(sizes)
        if abs(off := exact - round(exact)) < 1e-6 * exact:
            yield f"on the side {np.sign(off)} of a whole number"

    tensors = tensors_of([node.meta.get("val") for node in program.graph.nodes])
    sizes = {_expression(size) for tensor in tensors for size in tensor.shape}
    floats = {x.args[0] for size in sizes for x in size.atoms(TruncToInt, FloorToInt, CeilToInt)}
    for one in sorted(floats, key=str):
        inexact = any(float(np.float32(float(x))) != float(x) for x in one.atoms(sympy.Float))
        if inexact and one.free_symbols <= names.keys():
            yield functools.partial(disputes, evaluator(one, names))


def _nearest_axes(program: ExportedProgram, names: Mapping[Any, str]) -> Iterator[Disputes]:
    axes: dict[tuple[Any, Any, Any, bool], None] = {}
    for node in program.graph.nodes:
        if "upsample_nearest" not in (name := op_name(node.target) or ""):
            continue
        given = node.normalized_arguments(program.graph_module, normalize_to_only_use_kwargs=True)
        arguments: Mapping[str, Any] = given.kwargs if given else {}
        sizes, counts = (one.meta["val"].shape[2:] for one in (node.args[0], node))
        scales = [value for key, value in arguments.items() if key.startswith("scales")]
        factors = arguments.get("scale_factors") or scales or [None] * len(sizes)
        for size, count, factor in zip(sizes, counts, factors, strict=True):
            axes[_expression(size), _expression(count), factor, "exact" in name] = None
    for size, count, factor, centred in axes:
        symbols = size.free_symbols | count.free_symbols
        if symbols and symbols <= names.keys() and not isinstance(factor, torch.fx.Node):
            ends = evaluator(size, names), evaluator(count, names)
            yield functools.partial(_other_neighbours, *ends, factor, centred)


def _expression(size: Any) -> Any:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def _other_neighbours(
    size_at: Callable[[Sizes], int],
    count_at: Callable[[Sizes], int],
    factor: float | None,
    centred: bool,
    sizes: Sizes,
) -> Iterator[str]:
    size, count = size_at(sizes), count_at(sizes)
    if size < 1 or count < 1:
        return
    places = np.arange(count, dtype=np.float32) + np.float32(0.5 * centred)
    step = np.float32(1 / factor) if factor else np.float32(size) / np.float32(count)
    ratio = np.float32(factor) if factor else np.float32(count) / np.float32(size)
    others = {
        "by dividing": places / ratio,
        "by the sizes, exactly": places.astype(np.float64) * size / count,
    }
    own = np.floor(places * step)
    yield from (way for way, sources in others.items() if (np.floor(sources) != own).any())
