"""The ops that a passing cell proves: those that ran, and not all that its artifact holds."""

from typing import Any

import torch

from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.core.torch_private import DispatchMode
from torch_conformance.graph.ops import op_name
from torch_conformance.tensors.reference.eager import fresh, without_attention_fast_path
from torch_conformance.tensors.reference.state import Snapshot

_MAY_NOT_RUN = ("higher_order.cond", "higher_order.while_loop")


def executed_ops(subject: Subject, artifact: Artifact) -> list[str]:
    if artifact.program is not None:
        return sorted(_unconditional_ops(artifact.program.graph_module))
    ran = _eager_ops(subject)
    # A trace follows eager, but a script may take other branches than eager does.
    return sorted(ran.intersection(artifact.ops) if artifact.kind == "script" else ran)


def _unconditional_ops(module: Any) -> set[str]:
    names = set()
    for node in module.graph.nodes:
        if (name := op_name(node.target)) is None:
            continue
        names.add(name)
        for operand in () if name in _MAY_NOT_RUN else node.all_input_nodes:
            inner = getattr(module, operand.target, None) if operand.op == "get_attr" else None
            if isinstance(inner, torch.fx.GraphModule):
                names |= _unconditional_ops(inner)
    return names


def _eager_ops(subject: Subject) -> set[str]:
    module, inputs, seen = subject.flattened(), fresh(subject.inputs), _OpNames()
    snapshot = Snapshot(module)
    try:
        # Inference mode keeps composite ops whole, as they are named in blockers.
        with without_attention_fast_path(), torch.inference_mode(), seen:
            module(*inputs)
    except Exception:
        # A model that needs autograd has been exported all the same. It proves no op.
        return set()
    finally:
        snapshot.restore()
    return seen.names


class _OpNames(DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.names: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace != "profiler" and (name := op_name(func)):
            self.names.add(name)
        return func(*args, **(kwargs or {}))
