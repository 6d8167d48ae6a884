"""What each value of a trace depends on: the data, the sizes alone, or nothing."""

import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from torch_conformance.tensors.comparison.tensors import dense

#: The size of their result depends on the values that they are given.
_SELECTIONS = {
    *("argwhere", "bincount", "masked_select", "nms", "nonzero", "nonzero_numpy", "unique"),
    *("unique2", "unique_consecutive", "unique_dim", "pack_padded_sequence", "pad_packed_sequence"),
}
_SIZES = {"size", "numel", "shape_as_tensor"}
#: What a module holds comes into a trace through these.
_HELD = {"prim::Param", "prim::TracedAttr", "prim::GetAttr"}


@dataclass(frozen=True)
class Origin:
    #: Equal for two values that are computed alike.
    digest: int = 0
    #: Whether it depends on the inputs at all, and whether on their values or on the state's.
    inputs: bool = False
    data: bool = False
    #: Those of its sizes that follow the data, such as the length of a selection.
    loose: frozenset[int] = frozenset()
    #: For a list: the sizes of its items, whether they are selected, and whether one is a mask.
    sizes: frozenset[int] = frozenset()
    selected: bool = False
    mask: bool = False


class Origins:
    """Of a graph that the tracer is still recording."""

    def __init__(self, graph: Any, inputs: Collection[Any]) -> None:
        self._nodes = list(_nodes(graph))
        self._seeds = {one.unique() for one in inputs}
        if written := self._follow():
            # A buffer that the call writes to is data, also before the write.
            self._seeds |= written
            self._follow()

    def __getitem__(self, value: Any) -> Origin:
        key = value.unique()
        own = self._origins.get(key) or Origin(key, sizes=_sizes(value))
        own = replace(own, inputs=True, data=True) if key in self._seeds else own
        if (write := self._writes.get(self._bases.get(key, value).unique())) is None:
            return own
        digest = hash((own.digest, write.digest))
        return replace(
            own, digest=digest, inputs=own.inputs or write.inputs, data=own.data or write.data
        )

    def _follow(self) -> set[int]:
        """Returns the module's own tensors that are written to."""
        self._origins: dict[int, Origin] = {}
        #: The tensor that each view is of, and the last write to each.
        self._bases: dict[int, Any] = {}
        self._writes: dict[int, Origin] = {}
        held = set()
        for node in self._nodes:
            operands = list(node.inputs())
            origin = _origin(node, operands, [self[one] for one in operands])
            views, writes = _aliasing(node.kind(), node.schema())
            base = self._bases.get(operands[0].unique(), operands[0]) if views else None
            if writes and base is not None:
                self._writes[base.unique()] = origin
                held |= {base.unique()} if base.node().kind() in _HELD else set()
            for at, value in enumerate(node.outputs()):
                self._origins[value.unique()] = _result(origin, at, value)
                if base is not None:
                    self._bases[value.unique()] = base
        return held - self._seeds


def _nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _nodes(inner)


@functools.cache
def _aliasing(kind: str, schema: str) -> tuple[bool, bool]:
    """Whether an op's result shares its first operand's memory, and whether it writes to that."""
    first = schema.partition("(")[2].partition(" ")[0]
    return kind == "prim::ListUnpack" or "(a" in first, "!" in first


def _origin(node: Any, operands: list[Any], given: list[Origin]) -> Origin:
    """Of what a node computes. Its `sizes` are those that the node shows to be fixed."""
    kind, attributes = node.kind(), _attributes(node)
    name = kind.partition("::")[2].strip("_")
    loose = frozenset().union(*(one.loose for one in given))
    inputs = any(one.inputs for one in given)
    if name in _SIZES:
        sizes = operands[0].type().sizes() or []
        axis = operands[1].toIValue() if operands[1:] else None
        read = [sizes[axis]] if isinstance(axis, int) and sizes else sizes
        return Origin(hash((kind, *read)), inputs, bool(loose & set(read)))
    if name.endswith("_like") or name.startswith("new_"):
        given = [Origin(hash(given[0].sizes), data=bool(loose), sizes=given[0].sizes), *given[1:]]
    by_number = name != "select" and any(
        one.data and "Tensor" not in str(value.type())
        for one, value in zip(given, operands, strict=True)
    )
    by_values = name in _SELECTIONS or (name == "where" and len(given) == 1)
    by_values |= name == "repeat_interleave" and given[min(1, len(given) - 1)].data
    by_values |= name == "index" and given[1].mask
    data = any(one.data for one in given)
    is_list = kind in ("prim::ListConstruct", "prim::ListUnpack", "prim::TupleUnpack")
    selected = any(one.selected for one in given) if is_list else data and (by_values or by_number)
    # Nothing is known of what a scripted function or a custom op does.
    loose |= {-1} if data and not kind.startswith("aten::") and "Call" in kind else set()
    fixed = {one for one in attributes if isinstance(one, int)}
    if name == "slice" and (sizes := operands[0].type().sizes()):
        # The first k of a selection may be fewer than k.
        axis = operands[1].toIValue()
        loose |= {node.output().type().sizes()[axis]} if sizes[axis] in given[0].loose else set()
    return Origin(
        hash((kind, attributes, *(one.digest for one in given))),
        inputs,
        data,
        loose,
        frozenset(fixed).union(*(one.sizes for one in given)),
        selected,
        is_list and any(one.mask for one in given),
    )


def _result(origin: Origin, at: int, value: Any) -> Origin:
    origin = replace(origin, digest=hash((origin.digest, at))) if at else origin
    if not isinstance(value.type(), torch.TensorType):
        return origin
    sizes, loose = _sizes(value), frozenset[int]()
    if origin.loose or origin.selected:
        # A size that no operand has for certain may have come from a loose one.
        loose = (sizes & origin.loose) | (sizes - origin.sizes)
        loose = loose or (sizes if origin.selected else loose)
    mask = origin.data and value.type().scalarType() in ("Bool", "Byte")
    return Origin(origin.digest, origin.inputs, origin.data, loose, sizes, mask=mask)


def _sizes(value: Any) -> frozenset[int]:
    kind = value.type()
    return frozenset(kind.sizes() or () if isinstance(kind, torch.TensorType) else ())


def _attributes(node: Any) -> tuple[Any, ...]:
    found: list[Any] = []
    for name in node.attributeNames():
        kind = node.kindOf(name)
        if kind == "t":
            found.append(_digest(node.t(name).detach()))
        elif kind in ("i", "f", "s"):
            # As text too, since -1 and -2 have one hash, and NaN has none of its own.
            value = getattr(node, kind)(name)
            found += [value, repr(value)] if kind == "i" else [repr(value)]
        elif node.kind() == "prim::Constant":
            found.append(repr(node.output().toIValue()))
    return tuple(found)


def _digest(tensor: torch.Tensor) -> int:
    # A loaded program may leave a tensor without values among the constants.
    if type(tensor) is not torch.Tensor:
        return hash(tensor.shape)
    return hash(dense(tensor).cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes())
