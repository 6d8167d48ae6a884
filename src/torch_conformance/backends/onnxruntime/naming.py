"""Saving an ONNX model with the model's own names, and without the exporter's debug notes."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx

from torch_conformance.backends.onnxruntime.checks import add_checks
from torch_conformance.contracts.exporter import Artifact, input_name
from torch_conformance.contracts.shipping import Names, distinct

#: Larger weights go in a second file, since a protobuf holds at most 2 GiB.
EMBEDDED_BYTES = 3 << 29


def save_named(source: Path, target: Path, names: Names, artifact: Artifact) -> None:
    model = onnx.load(source)
    graph = model.graph
    _separate_outputs(graph)
    _name_dimensions(graph, artifact)
    for output, name in zip(graph.output, names.outputs, strict=False):
        sizes = names.output_shapes.get(name, ())
        for dim, size in zip(output.type.tensor_type.shape.dim, sizes, strict=False):
            if isinstance(size, str) and not dim.HasField("dim_value"):
                dim.dim_param = size
    for part in (graph, *model.functions):
        _drop_notes(part)
    add_checks(graph, artifact, names)
    renamed = {input_name(position): name for position, name in enumerate(names.inputs)}
    renamed |= {one.name: name for one, name in zip(graph.output, names.outputs, strict=False)}
    _rename(graph, renamed)
    if artifact.ranges:
        model.metadata_props.add(key="dimension_ranges", value=json.dumps(artifact.ranges))
    weights = sum(len(tensor.raw_data) for one in _graphs(graph) for tensor in one.initializer)
    external = weights > EMBEDDED_BYTES
    onnx.save(model, target, save_as_external_data=external, location=f"{target.name}.data")


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from _graphs(inner)


def _separate_outputs(graph: Any) -> None:
    """A value has one name, so an output that is also an input or another output is copied."""
    seen = {one.name for one in graph.input}
    for position, output in enumerate(graph.output):
        if output.name in seen:
            copy = f"{output.name}/output_{position}"
            graph.node.append(onnx.helper.make_node("Identity", [output.name], [copy]))
            output.name = copy
        seen.add(output.name)


def _values(graph: Any) -> list[Any]:
    return [*graph.input, *graph.output, *graph.value_info]


def _name_dimensions(graph: Any, artifact: Artifact) -> None:
    declared = {input_name(position): axes for position, axes in enumerate(artifact.dynamic)}
    labels = {
        value.type.tensor_type.shape.dim[axis].dim_param: label
        for value in graph.input
        for axis, label in declared.get(value.name, {}).items()
    }
    for one in _graphs(graph):
        for value in _values(one):
            for dim in value.type.tensor_type.shape.dim:
                if text := dim.dim_param:
                    in_parts = re.sub(r"\w+", lambda word: labels.get(word[0], word[0]), text)
                    dim.dim_param = labels.get(text, in_parts)


def _drop_notes(message: Any) -> None:
    """They hold stack traces, with local paths and lines of the model's source."""
    for field in message.DESCRIPTOR.fields:
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type:
            value = getattr(message, field.name)
            for inner in [value] * message.HasField(field.name) if field.has_presence else value:
                _drop_notes(inner)


def _rename(graph: Any, wanted: Mapping[str, str]) -> None:
    graphs = list(_graphs(graph))
    values = [value for one in graphs for value in (*_values(one), *one.initializer)]
    lists = [names for one in graphs for node in one.node for names in (node.input, node.output)]
    used = {value.name for value in values} | {name for names in lists for name in names}
    renamed = distinct(wanted, used)
    for value in values:
        value.name = renamed.get(value.name, value.name)
    for names in lists:
        names[:] = [renamed.get(name, name) for name in names]
