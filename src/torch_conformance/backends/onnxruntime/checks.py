"""Nodes that make ONNX Runtime refuse a call. ONNX has no assertion, and no range for a size.

No output depends on them, so a tool that drops unused nodes gets the plain model.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from torch_conformance.backends.input_checks import size_checks, value_checks
from torch_conformance.contracts.exporter import Artifact, input_name
from torch_conformance.contracts.shipping import Names


def add_checks(graph: Any, artifact: Artifact, names: Names) -> None:
    """The runtime itself checks ranks and fixed sizes."""
    nodes, taken = _Nodes(), {one.name for one in graph.input}
    for check in size_checks(artifact, names):
        if not check.is_dynamic or input_name(check.position) not in taken:
            continue
        size = nodes.size(check.position, check.axis)
        if check.same_as and input_name(check.same_as[0]) in taken:
            ends = [nodes.size(*check.same_as)] * 2
        else:
            ends = [nodes.constant(end, np.int64) for end in (check.smallest, check.largest)]
        nodes.refuse(nodes.outside(size, *ends), check.message)
    for limits in value_checks(artifact, names):
        if input_name(limits.position) in taken:
            values = nodes.add("Cast", input_name(limits.position), to=TensorProto.DOUBLE)
            ends = [nodes.constant(end, np.float64) for end in (limits.least, limits.greatest)]
            wrong = nodes.add("Or", nodes.outside(values, *ends), nodes.add("IsNaN", values))
            nodes.refuse(wrong, limits.message)
    graph.node.extend(nodes.made)


class _Nodes:
    def __init__(self) -> None:
        self.made: list[Any] = []

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"input_check/{len(self.made)}"
        self.made.append(onnx.helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: Any) -> str:
        return self.add("Constant", value=onnx.numpy_helper.from_array(np.array(value, dtype)))

    def size(self, position: int, axis: int) -> str:
        shape = self.add("Shape", input_name(position))
        return self.add("Gather", shape, self.constant(axis, np.int64))

    def outside(self, value: str, low: str, high: str) -> str:
        return self.add("Or", self.add("Less", value, low), self.add("Greater", value, high))

    def refuse(self, wrong: str, message: str) -> None:
        """One element cannot be reshaped to more. The runtime's error has the node's name."""
        count = self.add("ReduceSum", self.add("Cast", wrong, to=TensorProto.INT64), keepdims=0)
        one = self.constant([1], np.int64)
        self.add("Reshape", one, self.add("Add", one, count), name=message)
