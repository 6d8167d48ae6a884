"""Attention in an ONNX file, in a form that ONNX Runtime fuses.

torch.onnx transposes the keys through two reshapes, scales them, and searches the weights for NaN.
Each is a pass over the whole cache or over every score, and the reshapes stop the runtime from
folding the transpose and the scale into the product. What is left here is still standard ONNX.
"""

import math
from pathlib import Path
from typing import Any

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

_LAST_TWO_SWAPPED = [0, 1, 3, 2]


def fuse_attention(file: Path) -> Path:
    model: Any = ir.load(file)
    found = [node for node in model.graph if node.op_type == "Softmax" and _is_attention(node)]
    if not found:
        raise ValueError("the file has no scaled_dot_product_attention from the exporter `onnx`")
    for softmax in found:
        # In float16, a masked score can overflow, and the search for NaN then matters.
        if softmax.outputs[0].dtype == ir.DataType.FLOAT:
            _fuse(model.graph, softmax)
    for norm in [node for node in model.graph if node.op_type == "LayerNormalization"]:
        # ONNX Runtime fuses Add with the norm, into a kernel that is 3 times slower on a CPU.
        if (residual := _maker(norm.inputs[0], "Add")) and norm.inputs[
            0
        ].dtype == ir.DataType.FLOAT:
            residual.op_type = "Sum"
    RemoveUnusedNodesPass()(model)
    # Beside the original, whose file of weights it shares.
    ir.save(model, fused := file.with_stem(f"{file.stem}-fused"))
    return fused


def _fuse(graph: Any, softmax: Any) -> None:
    masking = _maker(softmax.inputs[0], "Add")
    product = _maker((masking or softmax).inputs[0], "MatMul")
    if product is None or not _is_attention(product):
        return
    query, query_scale = _unscaled(product.inputs[0])
    transposed, key_scale = _unscaled(product.inputs[1])
    if (key := _before_reshapes(transposed)) is not None:
        transposed = _insert(graph, product, "Transpose", [key], perm=_LAST_TWO_SWAPPED)
    if (scale := query_scale * key_scale) != 1:
        factor = _insert(graph, product, "Constant", [], value_float=scale)
        query = _insert(graph, product, "Mul", [query, factor])
    product.replace_input_with(0, query)
    product.replace_input_with(1, transposed)

    # A mask of finite values makes no NaN, and one that the scores had is in PyTorch's result too.
    weights, mask = softmax.outputs[0], masking and _maker(masking.inputs[1], "Where")
    fills = [_number(one) for one in mask.inputs[1:]] if mask else [None]
    if all(fill is not None and math.isfinite(fill) for fill in fills):
        for guard in [node for node in weights.consumers() if node.op_type == "Where"]:
            test = _maker(guard.inputs[0], "IsNaN")
            if (
                test
                and test.inputs[0] is weights
                and guard.inputs[2] is weights
                and not guard.outputs[0].is_graph_output()
            ):
                ir.convenience.replace_all_uses_with(guard.outputs[0], weights)


def _maker(value: Any, op: str) -> Any:
    node = value.producer()
    return node if node is not None and (node.domain, node.op_type) == ("", op) else None


def _number(value: Any) -> float | None:
    """None unless it is a constant of one element."""
    constant = ir.convenience.get_const_tensor(value)
    return None if constant is None or constant.size != 1 else float(constant.numpy().item())


def _unscaled(value: Any) -> tuple[Any, float]:
    scaling = _maker(value, "Mul")
    if (
        scaling
        and _is_attention(scaling)
        and (factor := _number(scaling.inputs[1]))
        and len(scaling.inputs[1].shape or ()) < 2
    ):
        return scaling.inputs[0], factor
    return value, 1.0


def _before_reshapes(value: Any) -> Any:
    """The keys, if `value` is how torch.onnx transposes them for scaled_dot_product_attention."""
    nodes = []
    for op in ("Reshape", "Transpose", "Reshape"):
        if (node := _maker(value, op)) is None:
            return None
        nodes.append(node)
        value = node.inputs[0]
    return value if all(map(_is_attention, nodes)) else None


def _is_attention(node: Any) -> bool:
    made_for: str = node.metadata_props.get("namespace", "")
    return made_for.endswith("aten.scaled_dot_product_attention.default")


def _insert(graph: Any, before: Any, op: str, inputs: list[Any], **attributes: Any) -> Any:
    node = ir.node(op, inputs, attributes)
    node.outputs[0].name = f"{before.outputs[0].name}_{op}"
    node.metadata_props.update(before.metadata_props)
    graph.insert_before(before, node)
    return node.outputs[0]
