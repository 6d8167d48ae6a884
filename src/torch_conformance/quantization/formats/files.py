"""Seeing what narrow type a saved file has, whichever tool wrote it."""

import mmap
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

#: By suffix: for each narrow type, bytes that only such a file holds. The first that is found wins.
_MARKS = {
    ".xml": {
        "int8": rb'type="FakeQuantize"',
        "int4-weights": rb'element_type="[iu]4"',
        "int8-weights": rb'element_type="[iu]8" shape="\d\d+, \d\d+',
        "float16": rb'element_type="f16"',
        "bfloat16": rb'element_type="bf16"',
    },
    ".mlpackage": {
        "int4-weights": rb"constexpr_lut_to_dense|constexpr_blockwise_shift_scale",
        "int8-weights": rb"constexpr_affine_dequantize",
        "float16": rb"_fp16",
    },
    ".pte": {"int8": rb"quantized_decomposed::"},
    ".pt2": {"int8": rb"quantized_decomposed\."},
}


def narrow_type_of(file: Path) -> str | None:
    """A value of the axis `quantization` or `precision`. None for float32, or if nothing shows."""
    suffix = file.suffix.lower()
    if suffix == ".onnx":
        return _of_onnx(file)
    for content in _contents(file) if suffix in _MARKS else ():
        for name, mark in _MARKS[suffix].items():
            if re.search(mark, content):
                return name
        if suffix == ".pte" and _has_integer_xnnpack(content):
            return "int8"
    return None


def _contents(file: Path) -> Iterator[bytes | mmap.mmap]:
    if file.is_dir():
        yield from (part.read_bytes() for part in file.rglob("*.mlmodel"))
    elif file.suffix == ".pt2":
        with zipfile.ZipFile(file) as archive:
            yield from (archive.read(x) for x in archive.namelist() if x.endswith(".json"))
    else:
        with file.open("rb") as stream:
            yield mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ)


def _has_integer_xnnpack(content: bytes | mmap.mmap) -> bool:
    """Whether a delegate's graph, a flatbuffer called XN01, has a quantized tensor."""

    def number(at: int, size: int = 4, signed: bool = False) -> int:
        return int.from_bytes(content[at : at + size], "little", signed=signed)

    def field(table: int, index: int) -> int | None:
        slots = table - number(table, signed=True)
        offset = number(slots + 4 + 2 * index, 2) if 4 + 2 * index < number(slots, 2) else 0
        return table + offset if offset else None

    # The header that ExecuTorch puts before each graph says where in the blob it starts.
    for header in re.finditer(rb"\x00{4}XH00", content):
        start = header.start() + number(header.start() + 10)
        # XNNGraph.xvalues is its third field, and the first of an XValue is its kind.
        if (slot := field(start + number(start), 2)) is not None:
            values = slot + number(slot)
            entries = (values + 4 * n for n in range(1, number(values) + 1))
            kinds = (field(entry + number(entry), 0) for entry in entries)
            if any(kind is not None and number(kind, 1) == 2 for kind in kinds):
                return True
    return False


def _of_onnx(file: Path) -> str | None:
    import onnx

    graph = onnx.load(file, load_external_data=False).graph
    ops = {node.op_type for node in graph.node}
    bits = {one.i for node in graph.node for one in node.attribute if one.name == "bits"}
    types = [one.data_type for one in graph.initializer if one.dims[1:]]
    stored = set(map(onnx.TensorProto.DataType.Name, types))
    found = {
        "int8": "QuantizeLinear" in ops,
        "int4-weights": 4 in bits or {"INT4", "UINT4"} & stored,
        "int8-weights": {"INT8", "UINT8"} & stored,
        "float16": "FLOAT16" in stored,
        "bfloat16": "BFLOAT16" in stored,
    }
    return next((name for name, holds in found.items() if holds), None)
