"""Integer weights in an ONNX file whose activations stay floats."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from torch_conformance.quantization.formats.simulation import BLOCK

#: The kernel may round each block of its input to 8 bits. Without that it is ten times as slow.
ACCURACY_LEVEL = 4
#: A channel of a head's input is an outlier at so many times the median, and so many stay floats.
OUTLIER, MOST_OUTLIERS = 6, 16
_DOMAIN = "com.microsoft"


class Weights:
    """Changes `model` in place. The nodes in `kept`, by their first output, stay as they are."""

    def __init__(self, model: Any, kept: Collection[str]) -> None:
        self._model, self._graph, self._kept = model, model.graph, kept
        self._stored = {one.name: one for one in self._graph.initializer}
        self._made_by = {node.output[0]: node for node in self._graph.node}
        self._packed = functools.cache(self._pack)

    def _matrix(self, name: str) -> tuple[str, bool] | None:
        """The float32 matrix that this value is, and whether it is transposed, as if tied."""
        node = self._made_by.get(name)
        if node is not None and node.op_type in ("Transpose", "Identity"):
            flips = node.op_type == "Transpose" and _attributes(node).get("perm") != [0, 1]
            inner = self._matrix(node.input[0])
            return inner and (inner[0], inner[1] != flips)
        stored = self._stored.get(name)
        if stored is None or len(stored.dims) != 2 or stored.data_type != onnx.TensorProto.FLOAT:
            return None
        return name, False

    def _table(self, node: Any) -> str | None:
        """The table that an embedding reads."""
        is_lookup = node.op_type == "Gather" and not _attributes(node).get("axis")
        matrix = self._matrix(node.input[0]) if is_lookup else None
        return matrix[0] if matrix and not matrix[1] else None

    def _store(self, name: str, values: Any) -> str:
        if name not in self._stored:
            self._graph.initializer.append(numpy_helper.from_array(values, name))
            self._stored[name] = self._graph.initializer[-1]
        return name

    def _pack(self, name: str, by_rows: bool, bits: int) -> list[str]:
        """The packed values, scales and zero points, from ONNX Runtime's own quantizer."""
        from onnxruntime.quantization import matmul_nbits_quantizer as nbits

        config = nbits.DefaultWeightOnlyQuantConfig(block_size=BLOCK, bits=bits)
        values = numpy_helper.to_array(self._stored[name])
        values = np.ascontiguousarray(values.T if by_rows else values)
        parts = nbits.DefaultWeightOnlyQuantizer(config).qbits_block_quant(values)
        prefix = f"{name}_int{bits}{'_rows' * by_rows}"
        return [self._store(f"{prefix}_{n}", part) for n, part in enumerate(parts)]

    def in_blocks(
        self, bits: int, table_bits: int, values_of: Callable[[Sequence[str]], Mapping[str, Any]]
    ) -> None:
        """Products and embeddings. A head that is tied to a table shares its integers.

        `values_of` gives what the named tensors hold for the model's example.
        """
        tables = set(filter(None, map(self._table, self._graph.node)))
        # A head has the sizes of a table, whether or not it is tied to it.
        shapes = [sorted(self._stored[table].dims) for table in tables]
        heads = {
            node.input[0]
            for node in self._graph.node
            if node.op_type in ("MatMul", "Gemm")
            and (matrix := self._matrix(node.input[1]))
            and sorted(self._stored[matrix[0]].dims) in shapes
        }
        examples = values_of(sorted(heads)) if heads else {}

        def replaced(node: Any) -> list[Any] | None:
            if table := self._table(node):
                return self._block_lookup(node, table, table_bits)
            if node.op_type in ("MatMul", "Gemm") and (matrix := self._matrix(node.input[1])):
                own_bits = table_bits if matrix[0] in tables else bits
                return self._product(node, *matrix, own_bits, examples.get(node.input[0]))
            return self._convolution(node) if node.op_type == "Conv" else None

        self._replace(replaced)
        if not any(one.domain == _DOMAIN for one in self._model.opset_import):
            self._model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))

    def tables_by_row(self) -> None:
        """One scale for a whole table, as `quantize_dynamic` has it, loses the rarer tokens.

        A tied head gets a matrix of its own, since the quantizers see no weight behind a Transpose.
        """
        for node in self._graph.node:
            matrix = self._matrix(node.input[1]) if node.op_type == "MatMul" else None
            if matrix and matrix[1] and node.output[0] not in self._kept:
                values = numpy_helper.to_array(self._stored[matrix[0]])
                node.input[1] = self._store(f"{matrix[0]}_transposed", values.T)
        self._replace(lambda node: self._row_lookup(node) if self._table(node) else None)

    def _product(
        self, node: Any, name: str, flipped: bool, bits: int, example: Any
    ) -> list[Any] | None:
        given = _attributes(node)
        if given.get("transA") or given.get("alpha", 1) != 1 or given.get("beta", 1) != 1:
            return None
        by_rows, bias = flipped != bool(given.get("transB")), node.input[2:]
        inner, outer = self._stored[name].dims[:: -1 if by_rows else 1]
        result = f"{node.output[0]}_product" if bias else node.output[0]
        product = helper.make_node(
            "MatMulNBits",
            [node.input[0], *self._packed(name, by_rows, bits)],
            [result],
            domain=_DOMAIN,
            K=inner,
            N=outer,
            bits=bits,
            block_size=BLOCK,
            accuracy_level=ACCURACY_LEVEL,
        )
        nodes = [product]
        if example is not None:
            matrix = numpy_helper.to_array(self._stored[name])
            nodes = self._beside_outliers(product, matrix.T if by_rows else matrix, example)
        return [*nodes, *(helper.make_node("Add", [result, x], node.output) for x in bias)]

    def _beside_outliers(self, product: Any, matrix: Any, given: Any) -> list[Any]:
        """The product without the input's few huge channels, plus theirs in floats.

        A language model's last state has such channels. They would multiply the rounding of their
        weights, and leave the rest of their blocks no steps. `given` is an example of the input.
        """
        sizes = np.sqrt(np.square(given.reshape(-1, len(matrix))).mean(0))
        largest = np.argsort(-sizes)[: min(MOST_OUTLIERS, len(sizes) // BLOCK)]
        outliers = largest[sizes[largest] > OUTLIER * np.median(sizes)]
        if not len(outliers):
            return [product]
        source, result = product.input[0], product.output[0]
        others = np.isin(np.arange(len(sizes)), outliers, invert=True).astype(np.float32)
        stored = {"rest": others, "outliers": outliers, "rows": matrix[outliers]}
        rest, huge, rows = (self._store(f"{result}_{x}", one) for x, one in stored.items())
        product.input[0], product.output[0] = f"{result}_small", f"{result}_of_small"
        return [
            helper.make_node("Mul", [source, rest], product.input[:1]),
            product,
            helper.make_node("Gather", [source, huge], [f"{result}_huge"], axis=-1),
            helper.make_node("MatMul", [f"{result}_huge", rows], [f"{result}_of_huge"]),
            helper.make_node("Add", [product.output[0], f"{result}_of_huge"], [result]),
        ]

    def _block_lookup(self, node: Any, table: str, bits: int) -> list[Any]:
        rows, width = self._stored[table].dims
        if width % BLOCK:
            return self._row_lookup(node)
        packed, *scales = self._packed(table, True, bits)
        shape = self._store(f"{table}_shape", np.array([rows, -1], np.int64))
        flat = f"{node.output[0]}_table"
        return [
            helper.make_node("Reshape", [packed, shape], [flat]),
            helper.make_node(
                "GatherBlockQuantized",
                [flat, node.input[1], *scales],
                node.output,
                domain=_DOMAIN,
                bits=bits,
                block_size=BLOCK,
                gather_axis=0,
                quantize_axis=1,
            ),
        ]

    def _by_row(self, name: str) -> tuple[str, str]:
        """Eight bits, with a scale for each index of the first axis."""
        values = numpy_helper.to_array(self._stored[name])
        peaks = np.abs(values).max(tuple(range(1, values.ndim)), keepdims=True)
        scales = np.where(peaks > 0, peaks / 127, 1).astype(np.float32)
        integers = (values / scales).round().astype(np.int8)
        return self._store(f"{name}_int8", integers), self._store(f"{name}_scales", scales)

    def _row_lookup(self, node: Any) -> list[Any]:
        names = f"{node.output[0]}_integers", f"{node.output[0]}_scales"
        stored = self._by_row(self._table(node) or "")
        pairs = zip(stored, names, strict=True)
        lookups = [helper.make_node("Gather", [x, node.input[1]], [name]) for x, name in pairs]
        return [*lookups, *_scaled(*names, node.output[0])]

    def _convolution(self, node: Any) -> list[Any] | None:
        """The runtime turns these back into floats as it loads, so only the file is smaller."""
        stored = self._stored.get(node.input[1])
        if stored is None or stored.data_type != onnx.TensorProto.FLOAT:
            return None
        scaled = _scaled(*self._by_row(node.input[1]), f"{node.output[0]}_weight")
        node.input[1] = scaled[-1].output[0]
        return [*scaled, node]

    def _replace(self, replaced: Any) -> None:
        nodes: list[Any] = []
        for node in self._graph.node:
            new = None if node.output[0] in self._kept else replaced(node)
            for at, one in enumerate(x for x in new or () if x is not node):
                one.name = f"{node.name}_{at}"
                one.metadata_props.extend(node.metadata_props)
            nodes += new or [node]
        read = {port.name for port in self._graph.output}
        needed = []
        for node in reversed(nodes):
            if read.intersection(node.output):
                needed.append(node.SerializeToString())
                read.update(_names_read(node))
        del self._graph.node[:]
        self._graph.node.extend(map(onnx.NodeProto.FromString, reversed(needed)))
        for at in reversed(range(len(self._graph.initializer))):
            if self._graph.initializer[at].name not in read:
                del self._graph.initializer[at]


def _attributes(node: Any) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


def _scaled(integers: str, scales: str, result: str) -> list[Any]:
    return [
        helper.make_node("Cast", [integers], [f"{result}_floats"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{result}_floats", scales], [result]),
    ]


def _names_read(node: Any) -> list[str]:
    """Also by the branches and loops in it."""
    graphs = [graph for one in node.attribute for graph in (one.g, *one.graphs)]
    inner = [name for graph in graphs for one in graph.node for name in _names_read(one)]
    return [*node.input, *inner, *(port.name for graph in graphs for port in graph.output)]
