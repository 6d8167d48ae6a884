"""An ExportedProgram with PT2E's quantize and dequantize ops."""

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.core.errors import RecipeFailure
from torch_conformance.core.record import Blocker
from torch_conformance.graph.exporting import dynamic_shapes_of
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.sites import blame, module_of
from torch_conformance.quantization.formats.simulation import (
    INPUT,
    NO_LAST_OPS,
    leeway_of,
    round_weight,
    weight_scales,
)

_QUANTIZE = "quantized_decomposed.quantize_per_"
_DEQUANTIZE = "quantized_decomposed.dequantize_per_"
#: By op: which argument is its weight, and which axis of that has the output channels.
_WEIGHTS = {
    **{f"aten.conv{n}d": (1, 0) for n in (1, 2, 3)},
    **{f"aten.conv_transpose{n}d": (1, 1) for n in (1, 2, 3)},
    "aten.linear": (1, 0),
    "aten.addmm": (2, 1),
    "aten.embedding": (0, 0),
}
#: What a quantizer fuses with the layer before it.
_FUSED = ("aten.relu", "aten.relu_", "aten.hardtanh", "aten.hardtanh_", "aten.batch_norm")


def _is(node: Any, prefix: str) -> bool:
    return isinstance(node, fx.Node) and (op_name(node.target) or "").startswith(prefix)


def is_conversion(op: Any) -> bool:
    return (op_name(op) or "").startswith((_QUANTIZE, _DEQUANTIZE))


def has_conversions(program: ExportedProgram) -> bool:
    return any(is_conversion(node.target) for node in program.graph.nodes)


def through_quantizer(
    artifact: Artifact, quantize: Callable[[fx.GraphModule], fx.GraphModule]
) -> Artifact:
    """`quantize` may run and change the module that it is given."""
    module = artifact.value.module(check_guards=False)
    written = {node.args[0].target for node in module.graph.nodes if _writes_attribute(node)}
    if written:
        # PT2E freezes a buffer as a constant unless its update is the `copy_` that this leaves.
        module = artifact.value.run_decompositions({}).module(check_guards=False)
    module = copy.deepcopy(module)
    first_state = {name: one.clone() for name, one in module.named_buffers() if name in written}
    with torch.no_grad():
        module = quantize(module)
        for name, buffer in module.named_buffers():
            if name in first_state:
                buffer.copy_(first_state[name])
    return exported_like(module, artifact)


def _writes_attribute(node: fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable and getattr(node.args[0], "op", "") == "get_attr")


def exported_like(module: fx.GraphModule, like: Artifact) -> Artifact:
    shapes = dynamic_shapes_of(like)
    program = torch.export.export(module, tuple(like.inputs), dynamic_shapes=shapes)
    # Quantizers add and decompose ops, and leave their own line of Python on those.
    originals = {_first_name(node): node for node in like.value.graph.nodes}
    for node in program.graph.nodes:
        placed = [originals.get(_first_name(node)), *node.all_input_nodes]
        site: dict[str, Any]
        site = next((one.meta for one in placed if one and "nn_module_stack" in one.meta), {})
        node.meta |= {key: site[key] for key in ("stack_trace", "nn_module_stack") if key in site}
    return replace(like, value=program, program=program)


def _first_name(node: fx.Node) -> str:
    name, history = node.name, node.meta.get("from_node")
    while history:
        name, history = history[0].name, history[0].from_node
    return str(name)


def _float_weights(module: fx.GraphModule) -> dict[fx.Node, tuple[fx.Node, int]]:
    """By weight: the first layer that uses it, and its axis of output channels."""
    found: dict[fx.Node, tuple[fx.Node, int]] = {}
    for node in module.graph.nodes:
        if layout := _WEIGHTS.get(op_name(node.target) or ""):
            weight = node.args[layout[0]]
            if weight.op == "get_attr" and not any(map(_writes_attribute, weight.users)):
                found.setdefault(weight, (node, layout[1]))
    return found


def float_nodes(module: fx.GraphModule, plan: Narrowing) -> list[fx.Node]:
    """The ops that a quantizer is to leave alone."""
    ops = [node for node in module.graph.nodes if node.op == "call_function"]
    before = {layer for layer, _ in _float_weights(module).values()}
    for node in reversed(ops):
        if before.intersection(node.users):
            before.add(node)
    last = [node for node in ops if node not in before] if plan.float_outputs else []
    if plan.float_outputs and not last:
        raise RecipeFailure(NO_LAST_OPS)
    return [*last, *(node for node in ops if plan.keeps(module_of(node)) and node not in last)]


def quantize_weights(artifact: Artifact) -> Artifact:
    """Weights become int8, with a scale for each output channel. All else stays as it is."""
    import torch.ao.quantization.fx._decomposed  # Registers the ops.

    def quantize(module: fx.GraphModule) -> fx.GraphModule:
        for number, (weight, (layer, axis)) in enumerate(_float_weights(module).items()):
            if artifact.narrowing.keeps(module_of(layer)):
                continue
            values = fx.Interpreter(module).fetch_attr(str(weight.target))
            scales = weight_scales(values, axis)
            parts = {
                "values": (values / scales).round().to(torch.int8),
                "scales": scales.flatten(),
                "zeros": torch.zeros(scales.numel(), dtype=torch.int8),
            }
            with module.graph.inserting_before(weight):
                for name, tensor in parts.items():
                    module.register_buffer(f"int8_{number}_{name}", tensor)
                operands = [module.graph.get_attr(f"int8_{number}_{name}") for name in parts]
                dequantized = module.graph.call_function(
                    torch.ops.quantized_decomposed.dequantize_per_channel.default,
                    (*operands, axis, -127, 127, torch.int8),
                )
            weight.replace_all_uses_with(dequantized)
            module.graph.erase_node(weight)
            owner, _, name = str(weight.target).rpartition(".")
            delattr(module.get_submodule(owner), name)
        module.recompile()
        return module

    return through_quantizer(artifact, quantize)


class ProgramSimulation:
    description = "the quantized graph, evaluated in floats by PyTorch"

    def __init__(self, artifact: Artifact) -> None:
        self._artifact = artifact
        self._module = artifact.value.module(check_guards=False)
        nodes = list(self._module.graph.nodes)
        varying: set[fx.Node] = set()
        for node in nodes:
            if node.op == "placeholder" or varying.intersection(node.all_input_nodes):
                varying.add(node)
        self._quantizers = [
            node
            for node in nodes
            if node in varying
            and _is(node, f"{_QUANTIZE}tensor")
            and node.users
            and all(_is(user, _DEQUANTIZE) for user in node.users)
        ]
        self._weights = _float_weights(self._module)
        self.activations = [_site(node.args[0]) for node in self._quantizers]
        self.scales = [_scale(node) for node in self._quantizers]
        self.leeway = [leeway_of(_scale(q), _averaged_scale(q.args[0])) for q in self._quantizers]
        self.layers_around = [_layers_around(node) for node in self._quantizers]
        self.float_elements = sum(weight.meta["val"].numel() for weight in self._weights)
        self.float_weights = [blame(layer, "") for layer, _ in self._weights.values()]
        self.quantized_tensors = len({node.args[0] for node in nodes if _is(node, _DEQUANTIZE)})
        outputs = [node for node in nodes[-1].args[0] if node is not None]
        self.output_scales = [_scale(node) if _is(node, _DEQUANTIZE) else None for node in outputs]

    def runner(
        self,
        *,
        offsets: Sequence[float] | None = None,
        only: Collection[int] | None = None,
        rounded: Collection[int] = (),
    ) -> Runner:
        interpreter = _Interpreter(self._module)
        interpreter.offsets = dict(zip(self._quantizers, offsets or (), strict=False))
        for at, node in enumerate(self._quantizers):
            if only is not None and at not in only:
                interpreter.skipped |= {node, *node.users}
        for at, (weight, (_, axis)) in enumerate(self._weights.items()):
            if at in rounded:
                name = str(weight.target)
                interpreter.state[name] = round_weight(interpreter.fetch_attr(name), axis, 8)

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            with torch.no_grad():
                outputs = interpreter.run(*inputs, enable_io_processing=False)
            return [output for output in outputs if output is not None]

        return run

    def with_activations_as_outputs(self, folder: Path) -> Artifact:
        graph, copies = fx.Graph(), dict[fx.Node, fx.Node]()
        outputs: Any = graph.graph_copy(self._module.graph, copies)
        graph.output(
            (*(copies[next(iter(node.users))] for node in self._quantizers), *filter(None, outputs))
        )
        return exported_like(fx.GraphModule(self._module, graph), self._artifact)

    def forced_runner(self) -> Runner:
        interpreter, count = _Interpreter(self._module), len(self._quantizers)

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            pairs = zip(self._quantizers, inputs[-count:], strict=True)
            interpreter.forced = {user: value for node, value in pairs for user in node.users}
            with torch.no_grad():
                outputs = interpreter.run(*inputs[:-count], enable_io_processing=False)
            own = (interpreter.replaced[next(iter(node.users))] for node in self._quantizers)
            return [*own, *(output for output in outputs if output is not None)]

        return run


def _scale(conversion: fx.Node) -> float | None:
    return scale if isinstance(scale := conversion.args[1], float) else None


def _averaged_scale(node: Any) -> float | None:
    name = op_name(node.target) or ""
    averages = "avg_pool" in name or name == "aten.mean"
    return _scale(node.args[0]) if averages and _is(node.args[0], _DEQUANTIZE) else None


def _site(node: Any) -> Blocker:
    while op_name(node.target) in _FUSED and not _is(node.args[0], _DEQUANTIZE):
        node = node.args[0]
    return Blocker(op="input", module=INPUT) if node.op == "placeholder" else blame(node, "")


def _layers_around(quantizer: fx.Node) -> list[str]:
    readers = [reader for one in quantizer.users for reader in one.users if reader.op != "output"]
    made = _site(quantizer.args[0]).module or ""
    return [layer for layer in (made, *map(module_of, readers)) if layer != INPUT]


class _Interpreter(fx.Interpreter):
    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.offsets: dict[fx.Node, float] = {}
        self.skipped: set[fx.Node] = set()
        #: The values that these nodes are to have, and those that they had.
        self.forced: dict[fx.Node, torch.Tensor] = {}
        self.replaced: dict[fx.Node, torch.Tensor] = {}
        #: Its own copy of each buffer, since the model may update those.
        self.state = {name: buffer.clone() for name, buffer in module.named_buffers()}

    def fetch_attr(self, target: str) -> Any:
        return self.state[target] if target in self.state else super().fetch_attr(target)

    def run_node(self, n: fx.Node) -> Any:
        if n in self.forced:
            self.replaced[n] = super().run_node(n)
            return self.forced[n].clone()
        if n not in self.skipped and n not in self.offsets:
            return super().run_node(n)
        (values, scale, *rest), kwargs = self.fetch_args_kwargs_from_env(n)
        if n in self.skipped:
            return values
        assert callable(n.target)
        return n.target((values + self.offsets[n] * scale).to(values.dtype), scale, *rest, **kwargs)
