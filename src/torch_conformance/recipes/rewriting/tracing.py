"""Turning an equivalent form into the graph that stands in for one node."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree as pytree

Form = Callable[..., Any]


class _DoesNotApply(Exception):
    pass


def operands_of(node: fx.Node) -> list[fx.Node]:
    """What the traced graph takes, in order. A branch of a `cond` is traced into it."""
    return [read for read in node.all_input_nodes if read.op != "get_attr"]


def schema_arguments(op: Any, args: Any, kwargs: Any) -> list[Any]:
    """Every argument of the op in order, with defaults filled in."""
    if not isinstance(op, torch._ops.OpOverload):
        return list(args)
    rest = op._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(one.name, one.default_value) for one in rest)]


def trace(
    form: Form, node: fx.Node, fake_mode: FakeTensorMode, attribute: Callable[[fx.Node], Any]
) -> fx.GraphModule | None:
    """None where the form does not apply to this node, or does not give results like its own."""
    operands = operands_of(node)

    def run(*values: Any) -> list[Any]:
        given = dict(zip(operands, values, strict=True))
        args, kwargs = fx.node.map_arg(
            (node.args, node.kwargs), lambda read: given[read] if read in given else attribute(read)
        )
        results = form(node.target, *schema_arguments(node.target, args, kwargs))
        if results is NotImplemented:
            raise _DoesNotApply
        return list(results) if isinstance(results, tuple | list) else [results]

    with torch.no_grad(), _sizes_stay_dynamic(fake_mode):
        values = [_own_copy(read.meta["val"]) for read in operands]
        try:
            traced = make_fx(run, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*values)
            if any(_writes(one) for one in traced.graph.nodes):
                pure = torch.func.functionalize(traced)
                traced = make_fx(pure, tracing_mode="symbolic", _allow_non_fake_inputs=True)(
                    *values
                )
        except _DoesNotApply:
            return None
        except Exception as error:
            # PyTorch's decompositions refuse arguments by raising, and any form may need a size.
            print(f"No replacement for {node.target}: {type(error).__name__}: {error}")
            return None
    traced.graph.eliminate_dead_code()
    return traced if _gives_results_of(traced, node) else None


def _own_copy(value: Any) -> Any:
    """Two nodes may share one example value, which the tracer would take for one input."""
    return value.detach() if isinstance(value, torch.Tensor) else value


def _writes(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


@contextlib.contextmanager
def _sizes_stay_dynamic(fake_mode: FakeTensorMode) -> Iterator[None]:
    """A form that needs a dynamic size as a number would hold only for the example."""

    def as_number(size: SymNode, *place: Any) -> int:
        if size.expr.free_symbols:
            raise _DoesNotApply
        return int(size.expr)

    shapes = fake_mode.shape_env
    with (
        mock.patch.object(SymNode, "guard_int", as_number),
        mock.patch.object(fake_mode, "allow_non_fake_inputs", True),
        shapes.suppress_guards() if shapes else contextlib.nullcontext(),
    ):
        yield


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
