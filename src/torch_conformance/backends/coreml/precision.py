"""Which ops of an ML Program compute in float16, in mixed precision."""

from typing import Any

import coremltools as ct
import torch

from torch_conformance.backends.coreml.graphs import ExportedGraph
from torch_conformance.backends.coreml.source import Source
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.quantization.mixed import wide_names


def mixed_precision(source: Source, plan: Narrowing) -> Any:
    """A value for `compute_precision`."""
    graph, wide = ExportedGraph(source), wide_names(source.model, plan, torch.float16)
    return ct.transform.FP16ComputePrecision(lambda op: graph.node_behind(op) not in wide)
