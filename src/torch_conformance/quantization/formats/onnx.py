"""An ONNX file in the QDQ format. Importing this module needs neither onnx nor ONNX Runtime."""

import functools
import math
import mmap
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.core.errors import RecipeFailure
from torch_conformance.core.record import Blocker
from torch_conformance.graph.onnx_nodes import site_of
from torch_conformance.quantization.formats.simulation import (
    INPUT,
    NO_LAST_OPS,
    leeway_of,
    round_weight,
)

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
_OFFSETS, _ON = "simulation_offsets", "simulation_on"


def has_conversions(file: Path) -> bool:
    """Looks for the node's `op_type` field as it is serialized, so no weight is parsed."""
    with Path(file).open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as raw:
        return raw.find(b"\x22\x10" + DEQUANTIZE.encode()) >= 0


def feed(names: Iterable[str], tensors: Sequence[torch.Tensor]) -> dict[str, Any]:
    """For those of the inputs `input_i` that the file has."""
    positions = {name: re.fullmatch(r"input_(\d+)", name) for name in names}
    return {name: tensors[int(at[1])].numpy() for name, at in positions.items() if at}


def values_of(model: Any, inputs: Sequence[torch.Tensor], names: Sequence[str]) -> dict[str, Any]:
    """What these float tensors inside the model hold, for these inputs."""
    from onnx.helper import make_tensor_value_info

    count, own = len(model.graph.output), {port.name for port in model.graph.output}
    model.graph.output.extend(make_tensor_value_info(x, 1, None) for x in names if x not in own)
    session = _unoptimized(model)
    del model.graph.output[count:]
    given = feed([port.name for port in model.graph.input], inputs)
    return dict(zip(names, session.run(names, given), strict=True))


def float_nodes(model: Any, artifact: Artifact) -> list[Any]:
    """The nodes that a quantizer is to leave alone."""
    plan, nodes = artifact.narrowing, model.graph.node
    matrices = {tensor.name for tensor in model.graph.initializer if tensor.dims[1:]}
    needed: set[str] = set()
    last = []
    for node in reversed(nodes):
        has_weight = _weight_of(node) and matrices.intersection(node.input)
        if has_weight or needed.intersection(node.output):
            needed.update(node.input)
        elif plan.float_outputs:
            last.append(node)
    if plan.float_outputs and not last:
        raise RecipeFailure(NO_LAST_OPS)
    named = nodes if plan.float_layers else ()
    return [*last, *(x for x in named if plan.keeps(site_of(x, artifact.program).module))]


class OnnxSimulation:
    description = "the QDQ file, evaluated in floats by ONNX Runtime with no optimization"

    def __init__(self, artifact: Artifact, bits: int = 8) -> None:
        import onnx

        self._artifact, self._bits = artifact, bits
        self._model = onnx.load(artifact.value)
        graph = self._model.graph
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        self._users = defaultdict(list)
        varying = {port.name for port in graph.input} - self._constants.keys()
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                self._constants[node.output[0]] = node.attribute[0].t
            if varying.intersection(node.input):
                varying.update(node.output)
            for name in node.input:
                self._users[name].append(node)
        self._quantizers = [
            node
            for node in graph.node
            if node.op_type == QUANTIZE
            and node.input[0] in varying
            and self._scale(node) is not None
            and {user.op_type for user in self._users[node.output[0]]} == {DEQUANTIZE}
        ]
        matrices = {tensor.name: tensor for tensor in graph.initializer if tensor.dims[1:]}
        self._weights = {
            node.input[layout[0]]: (node, layout[1])
            for node in graph.node
            if (layout := _weight_of(node))
            and node.input[layout[0]] in matrices
            and matrices[node.input[layout[0]]].data_type == onnx.TensorProto.FLOAT
        }
        self._rounded = functools.cache(self._round)
        self.activations = [self._site(node.input[0]) for node in self._quantizers]
        self.scales = [self._scale(node) for node in self._quantizers]
        self.leeway = [
            leeway_of(self._scale(node), self._averaged_scale(node.input[0]))
            for node in self._quantizers
        ]
        self.float_weights = [self._site(node.output[0]) for node, _ in self._weights.values()]
        self.float_elements = sum(math.prod(matrices[name].dims) for name in self._weights)
        integers = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
        self.quantized_tensors = len(
            {node.input[0] for node in graph.node if node.op_type == DEQUANTIZE}
            | {name for name, tensor in matrices.items() if tensor.data_type in integers}
        )
        self.layers_around = [self._layers_around(node) for node in self._quantizers]
        last = [self._producers.get(port.name) for port in graph.output]
        self.output_scales = [
            self._scale(node) if node and node.op_type == DEQUANTIZE else None for node in last
        ]

    def _layers_around(self, quantizer: Any) -> list[str]:
        readers = [
            x for one in self._users[quantizer.output[0]] for x in self._users[one.output[0]]
        ]
        sites = [site_of(node, self._artifact.program) for node in readers]
        if maker := self._producers.get(quantizer.input[0]):
            sites += [self._site(quantizer.input[0]), site_of(maker, self._artifact.program)]
        return [site.module or "" for site in sites]

    def _round(self, name: str) -> Any:
        values = torch.tensor(self._constant(name))
        return round_weight(values, self._weights[name][1], self._bits).numpy()

    def _constant(self, name: str) -> Any:
        from onnx.numpy_helper import to_array

        return to_array(self._constants[name]) if name in self._constants else None

    def _scale(self, node: Any) -> float | None:
        scale = self._constant(node.input[1])
        single = scale is not None and scale.size == 1 and scale.dtype == np.float32
        return float(scale.item()) if single else None

    def _averaged_scale(self, tensor: str) -> float | None:
        node = self._producers.get(tensor)
        if node is None or node.op_type not in ("AveragePool", "GlobalAveragePool", "ReduceMean"):
            return None
        before = self._producers.get(node.input[0])
        return self._scale(before) if before and before.op_type == DEQUANTIZE else None

    def _site(self, tensor: str) -> Blocker:
        node = self._producers.get(tensor)
        if node is None:
            return Blocker(op="input", module=INPUT)
        before = self._producers.get(node.input[0]) if node.input else None
        if node.op_type in ("Relu", "Clip") and before and before.op_type != DEQUANTIZE:
            node = before
        return site_of(node, self._artifact.program)

    @functools.cached_property
    def _session(self) -> Any:
        """With an offset and a switch at each activation, and weights that a call can replace."""
        import onnx
        from onnx.helper import make_node, make_tensor_value_info

        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        graph, nodes = model.graph, []
        numbers = {node.output[0]: at for at, node in enumerate(self._quantizers)}
        dynamic = self._artifact.narrowing.int8_dynamic
        switches = {
            x.output[0]: f"{_ON}_{name}" for name, (x, _) in self._weights.items() if dynamic
        }
        graph.input.extend(make_tensor_value_info(name, 9, []) for name in switches.values())
        for node in graph.node:
            if node.op_type in ("MatMul", "Gemm") and (switch := switches.get(node.output[0])):
                # A layer whose weight is rounded then rounds its input too.
                *parts, back, chosen = (f"{switch}_{number}" for number in range(5))
                nodes.append(make_node("DynamicQuantizeLinear", node.input[:1], parts))
                nodes.append(make_node(DEQUANTIZE, parts, [back]))
                nodes.append(make_node("Where", [switch, back, node.input[0]], [chosen]))
                node.input[0] = chosen
            for attribute in node.attribute:
                if attribute.name == "accuracy_level":
                    attribute.i = 1  # In float32, where the runtime would round its input.
            if (at := numbers.get(node.output[0])) is not None:
                graph.input.append(make_tensor_value_info(f"{_OFFSETS}{at}", 1, []))
                graph.input.append(make_tensor_value_info(f"{_ON}{at}", 9, []))
                moved = f"{node.output[0]}_moved"
                nodes.append(make_node("Add", [node.input[0], f"{_OFFSETS}{at}"], [moved]))
                node.input[0] = moved
            nodes.append(node)
            if node.op_type == DEQUANTIZE and (at := numbers.get(node.input[0])) is not None:
                result, node.output[0] = node.output[0], f"{node.output[0]}_rounded"
                choices = [f"{_ON}{at}", node.output[0], self._quantizers[at].input[0]]
                nodes.append(make_node("Where", choices, [result]))
        serialized = [node.SerializeToString() for node in nodes]
        del graph.node[:]
        graph.node.extend(map(onnx.NodeProto.FromString, serialized))
        for name in self._weights.keys() - {port.name for port in graph.input}:
            tensor = self._constants[name]
            graph.input.append(make_tensor_value_info(name, tensor.data_type, tensor.dims))
        return _unoptimized(model)

    def runner(
        self,
        *,
        offsets: Sequence[float] | None = None,
        only: Collection[int] | None = None,
        rounded: Collection[int] = (),
    ) -> Runner:
        fixed: dict[str, Any] = {}
        for at, node in enumerate(self._quantizers):
            offset = offsets[at] * (self._scale(node) or 0.0) if offsets else 0.0
            fixed[f"{_OFFSETS}{at}"] = np.array(offset, np.float32)
            fixed[f"{_ON}{at}"] = np.array(only is None or at in only)
        for at, name in enumerate(self._weights):
            if at in rounded:
                fixed[name] = self._rounded(name)
            if self._artifact.narrowing.int8_dynamic:
                fixed[f"{_ON}_{name}"] = np.array(at in rounded)
        names = [port.name for port in self._model.graph.input]

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            given = feed(names, [tensor.cpu() for tensor in inputs])
            return [torch.from_numpy(one) for one in self._session.run(None, given | fixed)]

        return run

    def _exposed(self) -> Any:
        """Each activation gets a conversion of its own, so the layers still fuse with theirs."""
        import onnx

        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for at, node in reversed(list(enumerate(self._quantizers))):
            name, operands = f"activation_{at}", [node.output[0], *node.input[1:]]
            model.graph.node.append(onnx.helper.make_node(DEQUANTIZE, operands, [name], name))
            model.graph.output.insert(0, onnx.helper.make_tensor_value_info(name, 1, None))
        return model

    def with_activations_as_outputs(self, folder: Path) -> Artifact:
        import onnx

        onnx.save(self._exposed(), folder / "activations.onnx")
        return replace(self._artifact, value=folder / "activations.onnx")

    def forced_runner(self) -> Runner:
        from onnx.helper import make_node, make_tensor_value_info

        model, count = self._exposed(), len(self._quantizers)
        forced = {node.output[0]: f"forced_{at}" for at, node in enumerate(self._quantizers)}
        names = [port.name for port in model.graph.input]
        model.graph.input.extend(make_tensor_value_info(x, 1, None) for x in forced.values())
        for node in model.graph.node[:-count]:
            if node.op_type == DEQUANTIZE and node.input[0] in forced:
                node.CopyFrom(make_node("Identity", [forced[node.input[0]]], node.output))
        session = _unoptimized(model)

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            tensors = [tensor.cpu() for tensor in inputs]
            given = dict(zip(forced.values(), (x.numpy() for x in tensors[-count:]), strict=True))
            return list(map(torch.from_numpy, session.run(None, feed(names, tensors) | given)))

        return run


def _unoptimized(model: Any) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)


def _weight_of(node: Any) -> tuple[int, int] | None:
    """For a kind of node that may have a weight: which input, and its axis of output channels."""
    if node.op_type == "Gemm":
        return 1, 0 if any(one.name == "transB" and one.i for one in node.attribute) else 1
    layouts = {"Conv": (1, 0), "ConvTranspose": (1, 1), "MatMul": (1, -1), "Gather": (0, 0)}
    return layouts.get(node.op_type)
