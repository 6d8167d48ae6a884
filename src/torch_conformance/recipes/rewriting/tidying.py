"""Small changes that every rewritten graph gets. None of them alters a value."""

import torch
from torch import fx

from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import PORTABLE_RANK
from torch_conformance.recipes.rewriting.editor import Editor
from torch_conformance.recipes.rewriting.strides import STRIDED

aten = torch.ops.aten
_COPIES = (
    aten.clone.default,
    aten.alias.default,
    aten.detach.default,
    aten.lift_fresh_copy.default,
)
_DROPOUTS = (aten.dropout.default, aten.feature_dropout.default, aten.alpha_dropout.default)


def only_copies(node: fx.Node) -> bool:
    """Where nothing is written in place, only `as_strided` can tell a copy from its original."""
    expands_scalar = node.target is aten.expand.default and not node.args[1]
    return (node.target in _COPIES or expands_scalar) and all(
        user.op != "output" and user.target not in STRIDED for user in node.users
    )


def view_to_reshape(node: fx.Node) -> None:
    """A replacement may have other strides than the op had, and a view of it would then fail."""
    if node.target in (aten.view.default, aten._unsafe_view.default):
        node.target = aten.reshape.default


def drop_idle_ops(graph: fx.Graph) -> None:
    """They would stand between ops that cancel or fold."""
    graph.eliminate_dead_code()
    for node in list(graph.nodes):
        view_to_reshape(node)
        switched_off = node.target in _DROPOUTS and not (node.args[1] and node.args[2])
        if node.target is aten._assert_tensor_metadata.default:
            graph.erase_node(node)
        elif only_copies(node) or switched_off:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)


def join_reshapes(graph: fx.Graph) -> None:
    """The tensor between two reshapes may have a rank that the backend does not take."""
    for node in graph.find_nodes(op="call_function", target=aten.reshape.default):
        if node.args[0].target is aten.reshape.default:
            node.update_arg(0, node.args[0].args[0])
    _read_sizes_early(graph)


def _read_sizes_early(graph: fx.Graph) -> None:
    """A reshape to a high rank must not stay only because a size is read from its result."""
    numbers: dict[str, fx.Node] = {}
    axes: dict[str, tuple[fx.Node, int]] = {}
    for node in list(graph.nodes):
        value = node.meta.get("val")
        if node.target is aten.sym_size.int and _raises_rank(node.args[0]):
            same = numbers.get(str(value), node.args[0].args[1][node.args[1]])
            if isinstance(same, fx.Node):
                node.replace_all_uses_with(same)
                graph.erase_node(node)
                continue
            node.args = axes.get(str(value), node.args)
        if isinstance(value, torch.SymInt):
            numbers.setdefault(str(value), node)
        elif isinstance(value, torch.Tensor) and not _raises_rank(node):
            for at, size in enumerate(value.shape):
                axes.setdefault(str(size), (node, at))


def _raises_rank(node: fx.Node) -> bool:
    return node.target is aten.reshape.default and node.meta["val"].dim() > PORTABLE_RANK


def cancel_complex_views(node: fx.Node) -> bool:
    """Remove `node` if it makes pairs of reals from what was just made from such pairs."""
    if node.target is not aten.view_as_real.default:
        return False
    source = node.all_input_nodes[0]
    if source.target is not aten.view_as_complex.default:
        return False
    node.replace_all_uses_with(source.all_input_nodes[0])
    node.graph.erase_node(node)
    return True


def pass_complex_as_pairs(editor: Editor) -> bool:
    """Make complex inputs and outputs reals with a last dimension of two. False if none is."""
    graph, output = editor.graph, editor.graph.output_node()
    inputs = list(filter(_is_complex, editor.inputs))
    outputs = list(filter(_is_complex, output.all_input_nodes))
    for node in outputs:
        with graph.inserting_before(output):
            pairs = graph.call_function(aten.view_as_real.default, (node,))
        pairs.meta["val"] = torch.view_as_real(node.meta["val"].resolve_conj())
        output.replace_input_with(node, pairs)
        editor.fold(pairs)
    for node in inputs:
        with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
            number = graph.call_function(aten.view_as_complex.default, (node,))
        node.replace_all_uses_with(number, lambda user, number=number: user is not number)  # type: ignore[misc]
        number.meta["val"], node.meta["val"] = (
            node.meta["val"],
            torch.view_as_real(node.meta["val"]),
        )
    for node in list(graph.nodes):
        if node not in editor.known:
            cancel_complex_views(node)
    editor.example_inputs = pytree.tree_map_only(torch.Tensor, as_pairs, editor.example_inputs)
    return bool(inputs or outputs)


def as_pairs(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _is_complex(node: fx.Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and value.is_complex()
