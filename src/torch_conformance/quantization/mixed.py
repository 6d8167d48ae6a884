"""Mixed precision: which ops of a float32 graph may be narrow, and making them so.

A product of matrices or a convolution is narrow. An op that is known to need range is float32.
Any other op is float32 if an operand is, so a large value stays safe up to the next product.
"""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.sites import module_of
from torch_conformance.quantization.formats.program import exported_like

_PRODUCT = re.compile(r"aten\.(linear|matmul|(add|b|badd|baddb)?mm|einsum|conv\w*)")
_NEEDS_RANGE = re.compile(
    r"(?!aten\.).*|aten\.(\w*(norm|softmax|attention|fft|linalg|sum|mean|var|std|prod|grid_)\w*"
    r"|pow|square|exp\w?|expm1|log\d*p?|rsqrt|reciprocal|softplus|sin|cos|cdist|_cdist_forward)"
)


def is_product(name: str) -> bool:
    return bool(_PRODUCT.fullmatch(name))


def needs_range(name: str) -> bool:
    """A batch norm in eval mode is only a scale and a shift."""
    plain = "batch_norm" in name or name in ("aten.expand", "aten.expand_as")
    return not plain and bool(_NEEDS_RANGE.fullmatch(name))


def _is_float(node: fx.Node) -> bool:
    return any(one.dtype == torch.float32 for one in tensors_of([node.meta.get("val")]))


def _fits(value: Any, dtype: torch.dtype) -> bool:
    """A mask's -1e9 would become infinite, and a norm's 1e-12 zero."""
    limits = torch.finfo(dtype)
    if isinstance(value, torch.Tensor):
        return not (value.abs().nan_to_num(0, 0, 0) > limits.max).any()
    if isinstance(value, int | float) and 0 < abs(value) < torch.inf:
        return bool(limits.tiny <= abs(value) <= limits.max)
    return not isinstance(value, torch.dtype)


def _wide_nodes(
    graph: fx.Graph, constants: Mapping[fx.Node, Any], plan: Narrowing, dtype: torch.dtype
) -> set[fx.Node]:
    wide = {node for node, value in constants.items() if not _fits(value, dtype)}
    for node in graph.nodes:
        if node in constants:
            continue
        operands = [one for one in node.all_input_nodes if _is_float(one)]
        name, schema = op_name(node.target), getattr(node.target, "_schema", None)
        if node.op != "call_function" or not operands:
            stays = True
        elif getattr(node.target, "__name__", "") == "getitem":
            stays = operands[0] in wide
        elif name is None or schema is None or schema.is_mutable or needs_range(name):
            stays = True
        else:
            values = tensors_of([one.meta.get("val") for one in (node, *node.all_input_nodes)])
            scalars = pytree.tree_leaves((node.args, node.kwargs))
            stays = (
                plan.keeps(module_of(node))
                or any(one.is_complex() or one.dtype == torch.float64 for one in values)
                or not all(_fits(one, dtype) for one in scalars if not isinstance(one, int))
                or any(x in wide for x in operands if x in constants or not is_product(name))
            )
        if stays:
            wide.add(node)
    return wide


def wide_names(program: ExportedProgram, plan: Narrowing, dtype: torch.dtype) -> set[str]:
    """The nodes that stay float32, for a converter that narrows the others itself."""
    values = {**program.state_dict, **program.constants}
    stored = {one.arg.name: values.get(one.target) for one in program.graph_signature.input_specs}
    constants = {x: stored[x.name] for x in program.graph.nodes if stored.get(x.name) is not None}
    return {node.name for node in _wide_nodes(program.graph, constants, plan, dtype)}


def in_mixed_precision(artifact: Artifact) -> Artifact:
    """With casts written out, and each weight that only narrow ops read stored narrow."""
    dtype = getattr(torch, artifact.narrowing.precision)
    # A cast between a view and a write to it would lose the write.
    module = artifact.value.run_decompositions({}).module(check_guards=False)
    graph, fetch = module.graph, fx.Interpreter(module).fetch_attr
    for node in list(graph.nodes):
        if op_name(node.target) == "aten._assert_tensor_metadata":
            graph.erase_node(node)
    constants = {node: fetch(node.target) for node in graph.find_nodes(op="get_attr")}
    wide = _wide_nodes(graph, constants, artifact.narrowing, dtype)
    # By the tensor itself, since a tied weight has a node for each of its names.
    read_wide = {id(x) for node, x in constants.items() if wide & {node, *node.users}}
    narrowed: dict[int, str] = {}
    for node, value in constants.items():
        if not isinstance(value, torch.Tensor) or id(value) in read_wide:
            wide.add(node)
        elif value.dtype == torch.float32:
            if id(value) not in narrowed:
                narrowed[id(value)] = f"narrow_{len(narrowed)}"
                module.register_buffer(narrowed[id(value)], value.detach().to(dtype))
            node.target = narrowed[id(value)]
    for node in list(graph.nodes):
        others = [user for user in node.users if (user in wide) != (node in wide)]
        if others and _is_float(node) and isinstance(node.meta["val"], torch.Tensor):
            wanted = dtype if node in wide else torch.float32
            with graph.inserting_before(min(others)):
                cast = graph.call_function(torch.ops.aten._to_copy.default, (node,))
            cast.kwargs = {"dtype": wanted}
            for user in others:
                user.replace_input_with(node, cast)
    # A new module takes along only the weights that the graph still reads.
    return exported_like(fx.GraphModule(module, graph), artifact)
