"""Static int8 with NNCF, for OpenVINO and for ONNX Runtime."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Unavailable
from torch_conformance.core.host import Package, missing_packages
from torch_conformance.quantization.formats import program

NNCF = Package("nncf", "openvino")
_TRANSFORMER_OP = re.compile("attention|layer_?norm|rms_?norm", re.IGNORECASE)


def quantize(artifact: Artifact, samples: Sequence[Sequence[torch.Tensor]], job: Job) -> Artifact:
    """For an exported program."""
    data = [tuple(sample) for sample in samples]

    def quantize_module(module: torch.fx.GraphModule) -> Any:
        kept = program.float_nodes(module, artifact.narrowing)
        return calibrated(module, data, artifact.ops, (node.name for node in kept))

    return program.through_quantizer(artifact, quantize_module)


def calibrated(model: Any, data: list[Any], ops: Iterable[str], kept: Iterable[str]) -> Any:
    """`model` is a graph module or an ONNX model. The nodes named in `kept` stay in floats."""
    if absent := missing_packages("int8 by NNCF", [NNCF]):
        raise Unavailable(absent)
    # NNCF reports its use to Intel as it is imported. Older releases know only the second of these.
    os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", CI="true")
    import nncf

    nncf.set_log_level(logging.WARNING)
    return nncf.quantize(
        model,
        nncf.Dataset(data),
        subset_size=len(data),
        # NNCF wants to be told of a transformer, and otherwise leaves little of one.
        model_type=nncf.ModelType.TRANSFORMER if any(map(_TRANSFORMER_OP.search, ops)) else None,
        ignored_scope=nncf.IgnoredScope(names=list(kept), validate=False),
        # With full 8-bit weights, sums overflow on the x86 processors that lack VNNI.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    )
