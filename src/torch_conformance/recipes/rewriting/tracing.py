"""Turning an equivalent form into the graph that stands in for one node."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.core.torch_private import pytree
from torch_conformance.recipes.forms.tools import Form, call, schema_arguments
from torch_conformance.recipes.internals import (
    FakeTensorMode,
    SizeNeeded,
    is_mutable,
    watching_sizes,
)
from torch_conformance.recipes.rewriting.other_sizes import holds_at_other_sizes
from torch_conformance.recipes.rewriting.strides import pin_strided_reads
from torch_conformance.recipes.rewriting.tidying import view_to_reshape

logger = logging.getLogger(__name__)


class _DoesNotApply(Exception):
    pass


def operands_of(node: fx.Node) -> list[fx.Node]:
    """What the traced graph takes, in order. A branch of a `cond` is traced into it."""
    return [read for read in node.all_input_nodes if read.op != "get_attr"]


def trace(
    form: Form, node: fx.Node, fake_mode: FakeTensorMode, attribute: Callable[[fx.Node], Any]
) -> fx.GraphModule | None:
    """None where the form does not apply to this node, or does not give results like its own."""
    operands = operands_of(node)

    def run(*values: Any, form: Form = form) -> list[Any]:
        given = dict(zip(operands, values, strict=True))
        args, kwargs = fx.node.map_arg(
            (node.args, node.kwargs), lambda read: given[read] if read in given else attribute(read)
        )
        results = form(node.target, *schema_arguments(node.target, args, kwargs))
        if results is NotImplemented:
            raise _DoesNotApply
        return list(results) if isinstance(results, tuple | list) else [results]

    def expected(*values: Any) -> list[Any]:
        try:
            return run(*values)
        except Exception:
            return run(*values, form=lambda op, *args: call(op, args))

    with torch.no_grad(), watching_sizes(fake_mode) as answers:
        values = [_stand_in(read.meta["val"]) for read in operands]
        # Making the stand-ins asks questions too.
        answers.clear()
        try:
            traced = _graph_of(lambda *values: run(*values), values)
            if any(is_mutable(one.target) for one in traced.graph.nodes):
                traced = _graph_of(torch.func.functionalize(traced), values)
            asked = dict(answers)
            traced.graph.eliminate_dead_code()
            pin_strided_reads(traced.graph)
        except (_DoesNotApply, SizeNeeded):
            return None
        except Exception as error:
            # PyTorch's decompositions refuse arguments by raising.
            logger.info("No replacement for %s: %r", node.target, error)
            return None
    for one in traced.graph.nodes:
        view_to_reshape(one)
    traced.recompile()
    if not _gives_results_of(traced, node):
        return None
    if asked and not holds_at_other_sizes(traced, expected, values, asked, fake_mode.shape_env):
        logger.info("No replacement for %s: its form depends on a dynamic size", node.target)
        return None
    return traced


def _graph_of(function: Callable[..., Any], values: list[Any]) -> fx.GraphModule:
    return make_fx(function, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*values)


def _stand_in(value: Any) -> Any:
    """A contiguous tensor of its own, since earlier rewrites may have changed the strides.

    Two nodes may also share one example value, which the tracer would take for one input.
    """
    return value.new_empty(value.shape) if isinstance(value, torch.Tensor) else value


def results_of(traced: fx.GraphModule) -> list[Any]:
    return pytree.tree_leaves(traced.graph.output_node().args)


def _gives_results_of(traced: fx.GraphModule, node: fx.Node) -> bool:
    """Results that the program does not read may be missing or differ."""
    wanted, results = node.meta.get("val"), results_of(traced)
    if not isinstance(wanted, tuple | list):
        return not node.users or _alike(results[0], wanted, traced)
    read = [user.args[1] for user in node.users]
    return all(
        isinstance(at, int) and at < len(results) and _alike(results[at], wanted[at], traced)
        for at in read
    )


def _alike(result: fx.Node | None, wanted: Any, traced: fx.GraphModule) -> bool:
    if not isinstance(result, fx.Node) or not isinstance(wanted, torch.Tensor):
        return False
    got = getattr(traced, str(result.target)) if result.op == "get_attr" else result.meta["val"]
    return (got.dtype, got.dim()) == (wanted.dtype, wanted.dim()) and all(
        statically_known_true(one == other)
        for one, other in zip(got.shape, wanted.shape, strict=True)
    )
