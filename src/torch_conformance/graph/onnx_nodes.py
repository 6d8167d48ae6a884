"""Where a node of an ONNX file comes from."""

import re
from typing import Any

from torch import fx
from torch.export import ExportedProgram

from torch_conformance.core.record import Blocker
from torch_conformance.graph import sites


def metadata(node: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in node.metadata_props}


def exported_op(node: Any, program: ExportedProgram) -> fx.Node | None:
    printed = re.match(r"%(\w+) ", metadata(node).get("pkg.torch.onnx.fx_node", ""))
    # The optimizer drops the metadata of some nodes, but their results keep the op's name.
    names = [*([printed[1]] if printed else []), *node.output]
    ops = {op.name: op for op in program.graph.nodes if op.op == "call_function"}
    return next((ops[name] for name in names if name in ops), None)


def scope(name: str) -> str:
    """`/model/blocks.0/attention/Add` is in `blocks.0.attention`."""
    parts: list[str] = []
    for part in name.split("/")[1:-1]:
        # An item of a Sequential repeats its container's name.
        if parts and part.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(part)
    return sites.module_path(".".join(parts))


def site_of(node: Any, program: ExportedProgram | None) -> Blocker:
    """With no program, as from the TorchScript-based exporter, it has a module and no line."""
    if program is not None and (op := exported_op(node, program)):
        return sites.blame(op, "")
    return Blocker(op=f"onnx.{node.op_type}", module=scope(node.name))
