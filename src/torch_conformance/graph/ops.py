"""What an op is called in results."""

from typing import Any

import torch

from torch_conformance.core.torch_private import HigherOrderOperator, OpOverload


def op_name(target: Any) -> str | None:
    """`aten.add` for any overload of it. None for what is no op, such as `getitem`."""
    if isinstance(target, OpOverload):
        return str(target.overloadpacket)
    if isinstance(target, HigherOrderOperator):
        return f"higher_order.{target.name()}"
    return None


def is_uninitialised(target: Any) -> bool:
    """Whether the op's result holds whatever was in its memory."""
    return "empty" in (op_name(target) or "")


def ops_in(program: torch.export.ExportedProgram) -> list[str]:
    graphs = [m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)]
    names = {op_name(node.target) for module in graphs for node in module.graph.nodes}
    return sorted(name for name in names if name)
