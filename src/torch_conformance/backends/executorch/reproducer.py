"""An ExecuTorch cell's stages, as repro.py repeats them."""

from pathlib import Path
from typing import Any

from executorch.exir import to_edge_transform_and_lower

from torch_conformance.backends.executorch.program import keeping_writes, write_pte, written_inputs
from torch_conformance.backends.executorch.runtime import PteModel
from torch_conformance.backends.executorch.tosa_runtime import TosaPteModel

PTE = Path("model.pte")


def with_xnnpack(exported: Any, inputs: Any, delegates: bool, initialize_buffers: bool) -> Any:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    partitioners = [XnnpackPartitioner()] if delegates else None
    edge = to_edge_transform_and_lower(exported, partitioner=partitioners)
    program = write_pte(edge, PTE, initialize_buffers, alias_views=True)
    return keeping_writes(PteModel(PTE, {"threads": 1}), written_inputs(program))


def with_tosa(exported: Any, inputs: Any, initialize_buffers: bool) -> Any:
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    from executorch.backends.arm.tosa.partitioner import TOSAPartitioner

    profile = "INT" if "quantized_decomposed" in exported.graph_module.code else "FP"
    partitioner = TOSAPartitioner(TosaCompileSpec(f"TOSA-1.0+{profile}"))
    edge = to_edge_transform_and_lower(exported, partitioner=[partitioner])
    program = write_pte(edge, PTE, initialize_buffers, alias_views=False)
    return keeping_writes(TosaPteModel(PTE, {}), written_inputs(program))
