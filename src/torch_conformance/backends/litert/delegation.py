"""Which of a file's ops LiteRT has handed to XNNPACK."""

import re
from typing import Any

from torch.export import ExportedProgram

from torch_conformance.core.record import Blocker, Delegation
from torch_conformance.graph.sites import blame, merged, module_of


def delegation_of(interpreter: Any, program: ExportedProgram) -> Delegation:
    """The interpreter lists the file's ops, and after them one for each part that it delegated."""
    listed = interpreter._get_ops_details()
    ops = [op for op in listed if op["op_name"] != "DELEGATE"]
    producers = {tensor: op for op in ops for tensor in op["outputs"]}
    delegated = set()
    for part in listed[len(ops) :]:
        wanted = list(part["outputs"])
        while wanted:
            op = None if wanted[-1] in part["inputs"] else producers.get(wanted[-1])
            wanted.pop()
            if op and op["index"] not in delegated:
                delegated.add(op["index"])
                wanted += list(op["inputs"])
    names = {tensor["index"]: tensor["name"] for tensor in interpreter.get_tensor_details()}
    left = [
        _placed(op["op_name"], names.get(op["outputs"][0], ""), program)
        for op in ops
        if op["index"] not in delegated
    ]
    return Delegation(target="XNNPACK", delegated=len(delegated), total=len(ops), left=merged(left))


def _placed(op: str, tensor: str, program: ExportedProgram) -> Blocker:
    """A tensor's name has `Class_attribute` for each module around it, and nothing of a line."""
    scopes = re.findall(r"\.[A-Z][A-Za-z\d]*_(\w+)", tensor.partition(";")[0])
    module = ".".join(scopes).removeprefix("model").removeprefix(".")
    blocker = Blocker(op=f"tfl.{op.lower()}", module=module, kind="not delegated")
    nodes = [node for node in program.graph.nodes if node.op == "call_function"]
    sites = [blame(node, "") for node in nodes if module_of(node) == module]
    alike = [site for site in sites if op.lower().partition("_")[0] in site.op] or sites
    if len({site.source for site in alike}) == 1:
        blocker.source, blocker.code = alike[0].source, alike[0].code
    return blocker
