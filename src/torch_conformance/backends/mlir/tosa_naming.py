"""Saving a TOSA flatbuffer with the model's own names, which tosa-translate cannot be given."""

import struct
from pathlib import Path

from flatbuffers.table import Table

from torch_conformance.backends.mlir import tosa_runtime as schema
from torch_conformance.contracts.shipping import Names, distinct

#: A flatbuffer's references reach no further.
LARGEST_BYTES = 1 << 31
#: The positions of TosaOperator.location and OpLocation.text in tosa.fbs.
LOCATION, TEXT = 5, 0


def save_named(source: Path, target: Path, order: Names) -> None:
    """References point forward, so the new names are appended and the references moved to them."""
    content = bytearray(source.read_bytes())
    _erase_locations(content)
    block = schema.main_block(content)
    interface = [*schema.items(block, schema.INPUTS), *schema.items(block, schema.OUTPUTS)]
    references = [
        *interface,
        *(schema.field(tensor, schema.NAME) for tensor in schema.tables(block, schema.TENSORS)),
        *(
            at
            for operator in schema.tables(block, schema.OPERATORS)
            for side in (schema.INPUTS, schema.OUTPUTS)
            for at in schema.items(operator, side)
        ),
    ]
    old = {at: block.String(at).decode() for at in references}
    wanted: dict[str, str] = {}
    for at, name in zip(interface, (*order.inputs, *order.outputs), strict=True):
        if name:
            # A tensor that is returned twice, or is also an input, keeps its first name.
            wanted.setdefault(old[at], name)
    places = {}
    for before, after in distinct(wanted, set(old.values())).items():
        content += bytes(-len(content) % 4)
        places[before] = len(content)
        content += struct.pack("<I", len(after.encode())) + after.encode() + b"\0"
    if len(content) < LARGEST_BYTES:
        for at, name in old.items():
            if name in places:
                struct.pack_into("<I", content, at, places[name] - at)
    target.write_bytes(content)


def _erase_locations(content: bytearray) -> None:
    """Each operator has its Python stack, with local paths."""
    graph = Table(content, int.from_bytes(content[:4], "little"))
    regions = schema.tables(graph, schema.REGIONS)
    for block in (one for region in regions for one in schema.tables(region, schema.BLOCKS)):
        for operator in schema.tables(block, schema.OPERATORS):
            if (at := schema.field(operator, LOCATION)) == operator.Pos:
                continue
            location = Table(content, operator.Indirect(at))
            if (at := schema.field(location, TEXT)) != location.Pos:
                start, size = location.Indirect(at), 4 + len(location.String(at))
                content[start : start + size] = bytes(size)
