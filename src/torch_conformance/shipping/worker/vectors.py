"""Test vectors: inputs and expected outputs, for run.py to check the file with anywhere."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from torch_conformance.contracts.arrays import to_array
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.shipping import Names, updated
from torch_conformance.shipping.worker.driver import difference
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.eager import fresh, without_attention_fast_path

FOLDER = "vectors"
MOST_VECTORS = 8
#: Of any vector but the first two.
LARGEST_BYTES = 16 << 20


def chosen(calls: Sequence[Call]) -> list[Call]:
    """The first two, each of a new size, and the steps that are fed by the one before."""
    calls = [call for call in calls if not call.extreme]
    shapes = [[tensor.shape for tensor in call.inputs] for call in calls]
    further = [
        call
        for at, call in enumerate(calls[2:], start=2)
        if (call.fed or shapes.index(shapes[at]) == at)
        and sum(one.nbytes for one in tensors_in((call.inputs, call.expected))) <= LARGEST_BYTES
    ]
    return [*calls[:2], *further][:MOST_VECTORS]


def eager_results(subject: Subject, names: Names, call: Call) -> dict[str, Any]:
    """By name, what the exported module returns and writes to its inputs. It keeps its state."""
    inputs = fresh(call.inputs)
    with torch.no_grad(), without_attention_fast_path():
        results = dict(zip(names.outputs, subject.flattened()(*inputs), strict=True))
    results |= {updated(names.inputs[at]): inputs[at] for at in call.written}
    return {name: to_array(tensor.clone()) for name, tensor in results.items()}


def write(
    file: Path,
    inputs: Mapping[str, Any],
    eager: Mapping[str, Any],
    actual: Mapping[str, Any] | None,
    tolerance: Mapping[str, float],
) -> dict[str, Any]:
    """Returns, for each expected value, whether it is from `eager` or from the `artifact`.

    The file has passed the whole comparison. That allows for what run.py's cannot, such as ties,
    rows in another order and quantization, so there the file's own output is what to expect.
    """
    values = dict(inputs)
    sources: dict[str, Any] = {}
    for name, expected in eager.items():
        if actual and name not in actual:
            continue
        values[name], sources[name] = expected, "eager"
        if actual and difference(_storable(actual[name]), _storable(expected), dict(tolerance)):
            values[name], sources[name] = actual[name], "artifact"
    file.parent.mkdir(exist_ok=True)
    # np.savez takes names as keywords, and so refuses an input called `file`.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in values.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, _storable(array))
    return sources


def _storable(array: Any) -> Any:
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
