"""The proofs that the built-in recipes name. Each raises `Unproved` if it fails."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import fx

from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms.tools import PLACES
from torch_conformance.recipes.proofs.facts import Facts, Unproved, arguments_of, is_write, op_of
from torch_conformance.recipes.proofs.intervals import CASTS, JOINS, MOVES

#: The last 32 bits of their result depend only on the last 32 bits of their operands.
_WRAPPING = MOVES | JOINS | {"add", "sub", "rsub", "mul", "neg", "sum", "cumsum"}
_ORDERING = {"clamp", "clip", "clamp_min", "clamp_max", "minimum", "maximum"}
_COMPARING = {"lt", "le", "gt", "ge"}


def _dtypes(node: fx.Node) -> list[torch.dtype]:
    return [one.dtype for one in tensors_of(node.meta.get("val"))]


def _data(node: fx.Node) -> list[fx.Node]:
    """The operands that are not read as places."""
    if not op_of(node):
        return node.all_input_nodes
    places = {"self"} if op_of(node) == "one_hot" else PLACES
    values = [one for key, one in arguments_of(node).items() if key not in places]
    return [one for one in pytree.tree_leaves(values) if isinstance(one, fx.Node)]


def _show_numbers_below(limit: int, nodes: Iterable[fx.Node]) -> None:
    for node in nodes:
        if torch.Tag.pointwise in getattr(node.target, "tags", ()):
            for number in arguments_of(node).values():
                if isinstance(number, int) and not -limit <= number < limit:
                    raise Unproved(node, f"takes the number {number}")


def op_fits_float32(facts: Facts, nodes: Sequence[fx.Node]) -> None:
    (node,) = nodes
    ends = [*_data(node), node]
    if any(torch.float64 in _dtypes(one) for one in ends) and node in facts.varying():
        raise Unproved(node, "computes in float64")
    integers = [one for one in ends if any(not x.is_floating_point for x in _dtypes(one)[:1])]
    # Where the result is a float, PyTorch rounds the integers too.
    is_cast_first = arguments_of(node).get("dtype") is not None
    if node in integers and (len(integers) > 1 or is_cast_first):
        _show_numbers_below(2**24, nodes)
        facts.show_below(2**24, integers)


def op_fits_int32(facts: Facts, nodes: Sequence[fx.Node]) -> None:
    (node,) = nodes
    _show_numbers_below(2**31, nodes)
    facts.show_below(2**31, [x for x in (*_data(node), node) if _dtypes(x)[:1] == [torch.int64]])


def no_float64_arithmetic(facts: Facts, nodes: Sequence[fx.Node]) -> None:
    """What a converter widens to float64 by itself, PyTorch computes in float32 too."""
    varying = facts.varying()
    for node in nodes:
        if torch.float64 in _dtypes(node) and op_of(node):
            from_floats = all(x.is_floating_point for one in _data(node) for x in _dtypes(one))
            only_copies = op_of(node) in MOVES | CASTS and from_floats
            if not only_copies and (node in varying or node.graph is not facts.graph):
                raise Unproved(node, "computes in float64")


def program_fits_int32(facts: Facts, nodes: Sequence[fx.Node]) -> None:
    _integers_fit(2**31, [torch.int64], facts, nodes)


def program_fits_float32(facts: Facts, nodes: Sequence[fx.Node]) -> None:
    _integers_fit(2**24, [torch.int64, torch.int32], facts, nodes)


def _integers_fit(
    limit: int, dtypes: Sequence[torch.dtype], facts: Facts, nodes: Sequence[fx.Node]
) -> None:
    """An index needs no proof: where it does not fit, PyTorch raises an error."""
    varying = facts.varying()

    def varies(node: fx.Node) -> bool:
        return node in varying or node.graph is not facts.graph

    # The verdict sees any fault among the constants, but not how large the last of them are.
    wide = [
        node
        for node in nodes
        if isinstance(node.meta.get("val"), torch.Tensor)
        and node.meta["val"].dtype in dtypes
        and (any(map(varies, node.users)) or is_write(node))
    ]
    _show_numbers_below(limit, {user for node in wide for user in node.users if varies(user)})
    is_index = _index_test(_WRAPPING, ())
    is_limited_index = _index_test(_WRAPPING | _ORDERING, _COMPARING)
    # A cast from a float saturates, so a clamp after it gives what it would in int64.
    saturating = [
        node
        for node in wide
        if op_of(node) in CASTS
        and _dtypes(node.all_input_nodes[0])[0].is_floating_point
        and is_limited_index(node)
    ]
    to_prove = [
        node for node in wide if node.op == "placeholder" or is_write(node) or not is_index(node)
    ]
    facts.show_below(limit, to_prove, saturating)


def _index_test(through: Iterable[str], ends: Iterable[str]) -> Callable[[fx.Node], bool]:
    """Whether all that a value leads to, by way of the ops `through`, are indices and `ends`."""
    passing, ending = frozenset(through), frozenset(ends) | {"_assert_tensor_metadata", "sym_size"}

    @functools.cache
    def is_index(node: fx.Node) -> bool:
        return all(
            op_of(user) in ending or node not in _data(user) or (passes(user) and is_index(user))
            for user in node.users
        )

    def passes(user: fx.Node) -> bool:
        keeps = op_of(user) in passing | CASTS or user.target is operator.getitem
        # What is written in place reaches nodes that are not among the write's users.
        return keeps and not is_write(user) and set(_dtypes(user)) == {torch.int64}

    return is_index


def check_is_the_models_own(facts: Facts, nodes: Sequence[fx.Node]) -> None:
    """torch.export also adds checks for what it assumes, as that two sizes are not broadcast."""
    (node,) = nodes
    if not any(one.target in (operator.eq, operator.ne) for one in node.all_input_nodes):
        return
    live, numbers, checked = {facts.graph.output_node()}, {node}, set[fx.Node]()
    for one in reversed(facts.graph.nodes):
        live.update(one.all_input_nodes if one in live else ())
        if one in numbers and op_of(one) in ("sym_size", "sym_numel"):
            checked.update(x for x in one.all_input_nodes if x.op != "placeholder")
        elif one in numbers and op_of(one) in MOVES:
            checked.add(one)
        elif one in numbers:
            numbers.update(one.all_input_nodes)
    if checked & live:
        raise Unproved(node, "checks a size that the graph relies on")
