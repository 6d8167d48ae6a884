"""Saving a Core ML model with the model's own names for inputs and outputs.

coremltools' `rename_feature` skips branches and loops, and may give two values one name.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil.mil.passes.defs.preprocess import NameSanitizer

from torch_conformance.backends.coreml.compile_checks import layers
from torch_conformance.backends.coreml.conversion import Converted
from torch_conformance.contracts.shipping import Names, distinct, identifier


def feature_name(name: str) -> str:
    """Core ML's compiler rejects the words that MIL reserves, such as `state` and `tensor`."""
    return str(NameSanitizer(prefix="var_").sanitize_name(identifier(name)))


def save_named(converted: Converted, folder: Path, names: Names) -> Path:
    spec = converted.model.get_spec()
    description = spec.description
    pairs = [
        *zip(description.input, names.inputs, strict=True),
        *zip(description.output, names.outputs, strict=False),
    ]
    values, lists = _named_in(spec)
    used = {value.name for value in values} | {name for one in lists for name in one}
    # A value that is returned twice keeps its first name.
    renamed = distinct({one.name: feature_name(name) for one, name in reversed(pairs)}, used)
    for value in values:
        value.name = renamed.get(value.name, value.name)
    for one in lists:
        one[:] = [renamed.get(name, name) for name in one]

    target = folder / converted.path.name
    ct.utils.save_spec(spec, str(target), weights_dir=converted.model.weights_dir)
    if converted.state:
        state: dict[str, Any] = {renamed.get(name, name): x for name, x in converted.state.items()}
        np.savez(target.with_suffix(".state.npz"), **state)
    return target


def _named_in(spec: Any) -> tuple[list[Any], list[Any]]:
    """Every message whose `name` is a value's, and every list of values' names."""
    values = [*spec.description.input, *spec.description.output, *spec.description.state]
    if spec.WhichOneof("Type") == "neuralNetwork":
        return values, [x for one in layers(spec.neuralNetwork) for x in (one.input, one.output)]
    function = spec.mlProgram.functions["main"]
    blocks = [inner for one in function.block_specializations.values() for inner in _blocks(one)]
    values += function.inputs
    for block in blocks:
        values += block.inputs
        for op in block.operations:
            values += op.outputs
            bindings = (one for argument in op.inputs.values() for one in argument.arguments)
            values += [one for one in bindings if one.HasField("name")]
    return values, [block.outputs for block in blocks]


def _blocks(block: Any) -> Iterator[Any]:
    yield block
    for op in block.operations:
        for inner in op.blocks:
            yield from _blocks(inner)
