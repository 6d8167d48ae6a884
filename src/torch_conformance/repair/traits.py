"""What a model has that a recipe may need, as `Recipe.needs` names it."""

import logging
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from torch_conformance.contracts.exporter import Subject
from torch_conformance.core import kinds
from torch_conformance.graph.flat import aliased, selects_by_value, written_by
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.recording import record

logger = logging.getLogger(__name__)


class _WholeReads(TorchFunctionMode):
    """Python can read a whole tensor without any op, so a recording does not show whose."""

    seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.seen |= func in (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)
        return func(*args, **(kwargs or {}))


def traits_of(subject: Subject) -> frozenset[str] | None:
    """None for a model whose call cannot be recorded."""
    try:
        with _WholeReads() as whole:
            graph = record(subject, subject.inputs)
    except Exception as error:
        logger.info("The model's ops cannot be recorded: %r", error)
        return None
    found = {kind.__name__ for part in subject.module.modules() for kind in type(part).__mro__}
    found |= {kinds.READS_CONSTANT, kinds.SELECTS_BY_VALUE} if whole.seen else set()
    for op in graph.ops:
        found.add(op_name(op.target) or kinds.NO_OP)
        if (written := written_by(op)) and aliased(written)[-1] in graph.attributes:
            found.add(kinds.WRITES_BUFFER)
        if isinstance(op.meta.get("val"), int | float) and op not in graph.input_dependent:
            found.add(kinds.READS_CONSTANT)
        if selects_by_value(op):
            found.add(kinds.SELECTS_BY_VALUE)
    return frozenset(found)
