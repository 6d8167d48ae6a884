"""An artifact in the form that coremltools' documentation asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import coremltools as ct
import numpy as np
import torch
from coremltools.converters.mil.frontend.torch.utils import TORCH_DTYPE_TO_MIL_DTYPE

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.core.errors import StageFailure
from torch_conformance.quantization.formats.program import has_conversions

#: An ML Program needs an upper bound. coremltools gives this one to an ExportedProgram without.
LARGEST_DIMENSION = (1 << 31) - 1


@dataclass(frozen=True)
class Source:
    #: An ExportedProgram in the ATen dialect, or a TorchScript module.
    model: Any
    inputs: Sequence[torch.Tensor]
    #: Only their dtype and rank mean anything.
    outputs: Sequence[torch.Tensor]
    #: The buffers that a call changes, as they are before the first.
    state: Mapping[str, torch.Tensor]
    #: What `coremltools.convert` must be told, as it cannot read it from a TorchScript module.
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def oldest_target(self) -> str:
        if self.state:
            return "iOS18"
        interface = (*self.inputs, *self.outputs)
        halves = any(tensor.dtype == torch.float16 for tensor in interface)
        compressed = isinstance(self.model, torch.export.ExportedProgram) and has_conversions(
            self.model
        )
        return "iOS16" if halves or compressed else "iOS15"


def read_source(artifact: Artifact) -> Source:
    for tensor in artifact.inputs:
        if tensor.is_floating_point() and tensor.dtype not in TORCH_DTYPE_TO_MIL_DTYPE:
            raise StageFailure(f"Core ML has no {str(tensor.dtype).removeprefix('torch.')} type")
    return _from_export(artifact) if artifact.kind == "export" else _from_trace(artifact)


def _from_export(artifact: Artifact) -> Source:
    # coremltools refuses the training dialect, and its message asks for this call.
    program = artifact.value.run_decompositions({})
    for handle, node in enumerate(program.graph.nodes):
        # coremltools hands this on to every MIL op that comes from the node.
        node.meta["debug_handle"] = handle
    _widen_ranges(program, artifact)
    signature = program.graph_signature
    examples = {node.name: node.meta.get("val") for node in program.graph.nodes}
    outputs = [examples.get(name) for name in signature.user_outputs]
    changed = set(signature.buffers_to_mutate.values())
    return Source(
        program,
        artifact.inputs,
        [output for output in outputs if isinstance(output, torch.Tensor)],
        {name: value.clone() for name, value in program.named_buffers() if name in changed},
    )


def _widen_ranges(program: Any, artifact: Artifact) -> None:
    """torch.export records 2 as the smallest size of a dimension that also takes 1."""
    examples = {node.name: node.meta.get("val") for node in program.graph.nodes}
    for name, axes in zip(program.graph_signature.user_inputs, artifact.dynamic, strict=False):
        for axis, label in axes.items():
            size = examples[name].shape[axis]
            symbol = size.node.expr if isinstance(size, torch.SymInt) else None
            if (known := program.range_constraints.get(symbol)) and known.lower == 2:
                smallest, _ = artifact.ranges.get(label, (1, None))
                program.range_constraints[symbol] = type(known)(max(smallest, 1), known.upper)


def _from_trace(artifact: Artifact) -> Source:
    module = torch.jit.load(artifact.value)
    before = {name: (value._version, value.clone()) for name, value in module.named_buffers()}
    state = {}
    # A TorchScript file says neither what it returns nor which buffers it writes; one call does.
    with torch.no_grad():
        outputs = module(*(tensor.clone() for tensor in artifact.inputs))
        for name, buffer in module.named_buffers():
            version, initial = before[name]
            if buffer._version != version:
                state[name] = initial
                buffer.copy_(initial)
    states = [
        ct.StateType(ct.TensorType(shape=value.shape, dtype=np.float16), name=name)
        for name, value in state.items()
    ]
    arguments = {"inputs": _input_types(artifact), "states": states}
    return Source(module, artifact.inputs, outputs, state, arguments)


def _input_types(artifact: Artifact) -> list[Any]:
    ranges: dict[str, Any] = {}
    declared = []
    for index, tensor in enumerate(artifact.inputs):
        shape = list(tensor.shape) or [1]  # Core ML has no input of rank 0.
        for axis, name in (artifact.dynamic[index] if artifact.dynamic else {}).items():
            smallest, largest = artifact.ranges.get(name, (1, None))
            largest = largest or LARGEST_DIMENSION
            bounds = ct.RangeDim(max(smallest, 1), largest, default=shape[axis])
            shape[axis] = ranges.setdefault(name, bounds)
        narrow_integer = tensor.dtype in (torch.uint8, torch.int8, torch.int16)
        dtype = TORCH_DTYPE_TO_MIL_DTYPE[torch.int32 if narrow_integer else tensor.dtype]
        declared.append(ct.TensorType(name=f"input_{index}", shape=shape, dtype=dtype))
    return declared
