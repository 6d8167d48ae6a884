"""Test vectors: inputs, expected outputs and their limits, with which run.py checks a file."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from torch_conformance.contracts.arrays import to_array, to_tensor
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.shipping import Names, updated
from torch_conformance.shipping.run import difference, limit_names
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.floats import float_fault
from torch_conformance.tensors.comparison.limits import Limits, Rule, limits_of
from torch_conformance.tensors.comparison.outputs import limits_of_calls
from torch_conformance.tensors.comparison.tensors import is_inexact, same
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import fresh, without_attention_fast_path

FOLDER = "vectors"
MOST_VECTORS = 8
#: Of any vector but the first two.
LARGEST_BYTES = 16 << 20


@dataclass(frozen=True)
class Expected:
    array: Any
    #: Empty for integers and booleans, which must be equal.
    limits: Mapping[str, Any]

    @classmethod
    def of(cls, tensor: torch.Tensor, limits: Limits) -> "Expected":
        plain = {key: np.asarray(limits.plain()[key]) for key in limit_names("")}
        return cls(to_array(tensor.clone()), plain if is_inexact(tensor) else {})


def chosen(
    subject: Subject, names: Names, calls: Sequence[Call], rule: Rule
) -> Iterator[tuple[Call, dict[str, Expected]]]:
    """The first two calls, each of a new size, and the steps that are fed by the one before.

    None is a call that run.py refuses.
    """
    strays = Domain(values=subject.values).stray_input
    ordinary = [at for at, x in enumerate(calls) if not x.extreme and strays(x.inputs) is None]
    shapes = {at: [tensor.shape for tensor in calls[at].inputs] for at in ordinary}
    further = [
        at
        for at in ordinary[2:]
        if calls[at].fed or at == next(one for one in ordinary if shapes[one] == shapes[at])
        if sum(x.nbytes for x in tensors_in((calls[at].inputs, calls[at].expected)))
        <= LARGEST_BYTES
    ]
    limits = limits_of_calls(calls, rule)
    for at in [*ordinary[:2], *further][:MOST_VECTORS]:
        results = _eager_results(subject, names, calls[at], [*limits[at].values()], rule)
        if not any((results[names.outputs[check]].array < 0).any() for check in subject.checks):
            yield calls[at], results


def _eager_results(
    subject: Subject, names: Names, call: Call, limits: Sequence[Limits], rule: Rule
) -> dict[str, Expected]:
    """By name, what the exported module returns and writes to its inputs. It keeps its state."""
    inputs = fresh(call.inputs)
    with torch.no_grad(), without_attention_fast_path():
        outputs = subject.flattened()(*inputs)
    compared = dict(enumerate(zip(tensors_in(call.expected), limits, strict=True)))
    results = {}
    for at, (name, tensor) in enumerate(zip(names.outputs, outputs, strict=True)):
        # A recipe, or state that the calls in between changed, may give it other values.
        is_compared = at in compared and same(compared[at][0], tensor)
        own = compared[at][1] if is_compared else limits_of(tensor.cpu(), rule)
        results[name] = Expected.of(tensor, own)
    for at in call.written:
        own = limits_of(inputs[at].cpu(), rule, call.precise_written.get(at))
        results[updated(names.inputs[at])] = Expected.of(inputs[at], own)
    return results


def write(
    file: Path,
    inputs: Mapping[str, Any],
    eager: Mapping[str, Expected],
    actual: Mapping[str, Any] | None,
    rule: Rule,
) -> dict[str, Any]:
    """Returns, for each expected value, whether it is from `eager` or from the `artifact`.

    The file has passed the whole comparison. That also allows ties, rows in another order and
    quantization, so there the file's own output is what to expect.
    """
    values = dict(inputs)
    sources: dict[str, Any] = {}
    for name, expected in eager.items():
        if actual and name not in actual:
            continue
        sources[name] = "eager"
        if actual and difference(actual[name], expected.array, expected.limits, float_fault):
            own = to_tensor(actual[name])
            expected, sources[name] = Expected.of(own, limits_of(own, rule)), "artifact"
        values[name] = expected.array
        values |= {limit_names(name)[key]: limit for key, limit in expected.limits.items()}
    file.parent.mkdir(exist_ok=True)
    # np.savez takes names as keywords, and so refuses an input called `file`.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in values.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(
                    member, array.astype("float32") if array.dtype.name == "bfloat16" else array
                )
    return sources
