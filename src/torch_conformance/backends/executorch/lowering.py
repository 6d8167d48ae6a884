"""From an ExportedProgram to a .pte file, and what became of each op on the way."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from traceback import walk_tb
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch import fx
from torch.export import ExportedProgram

from torch_conformance.backends.executorch.program import write_pte, written_inputs
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.messages import chain_of, describe, root_cause
from torch_conformance.core.record import Delegation
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.sites import all_nodes, blame, merged, original_name
from torch_conformance.graph.size_arithmetic import dynamic_dimensions, floor_remainders
from torch_conformance.quantization.formats.program import is_conversion

NOT_DELEGATED = "not delegated"
REFUSED = "refused by the delegate"
NO_KERNEL = "no kernel"
#: The runtime has a kernel for each, but the verifier takes no function that is written in Python.
_ON_SIZES: list[Any] = [torch.sym_float, torch.sym_int, torch.sym_max, torch.sym_min]


@dataclass(frozen=True)
class Compiled:
    file: Path
    #: The graph that the file was written from.
    program: ExportedProgram
    #: The positions of the inputs that the model writes to. The file returns those first.
    written: Sequence[int]
    #: How many of its delegates were given quantized ops. Portable kernels compute in floats.
    integer_delegates: int
    #: The TOSA of each delegate, by the bytes that the file holds for it.
    tosa: Mapping[bytes, Path] = field(default_factory=dict)


def keep_integer_scalars(module: fx.GraphModule) -> None:
    """XNNPACK's quantizer makes a float of the 1 in `ids + 1`, unless the overload is `Scalar`."""
    for op in (torch.ops.aten.add, torch.ops.aten.mul):
        for node in module.graph.find_nodes(op="call_function", target=op.Tensor):
            if isinstance(node.args[1], int) and not node.meta["val"].is_floating_point():
                node.target = op.Scalar
    module.recompile()


def _keep_reshapes_from(partitioner: Any) -> None:
    """XNNPACK's partitioner counts the dynamic dimensions of a view, but not those of a squeeze."""

    def takes(own: Any, node: fx.Node, program: ExportedProgram) -> bool:
        return dynamic_dimensions(node) <= 1 and own(node, program)

    for name, config in partitioner.target_partitioner_configs.items():
        if "squeeze" in name:
            config.check_constraints = functools.partial(takes, config.check_constraints)


@contextmanager
def failing_with_cause() -> Iterator[None]:
    """A failed pass lists all the passes before it, and leaves out what went wrong."""
    try:
        yield
    except Exception as error:
        if error.__cause__ is None:
            raise
        raise StageFailure(describe(root_cause(error))) from error


@failing_with_cause()
def lower(
    program: ExportedProgram, partitioner: Any, target: str, job: Job, *, mended: bool = False
) -> Any:
    """The EdgeProgramManager. With no partitioner, every op is meant for a portable kernel."""
    partitioners = [partitioner] if partitioner else None
    config = EdgeCompileConfig(_core_aten_ops_exception_list=_ON_SIZES) if mended else None
    if mended:
        floor_remainders(program.graph)
        program.graph_module.recompile()
    if partitioner and mended:
        _keep_reshapes_from(partitioner)
    try:
        edge = to_edge_transform_and_lower(program, partitioner=partitioners, compile_config=config)
    except Exception as error:
        # With dynamic shapes, probes would take several times as long as the cell to find it.
        if program.range_constraints and (node := _being_serialized(error, program)):
            blocker = blame(node, REFUSED, describe(root_cause(error)))
            job.report("blockers", blocker)
            raise StageFailure(f"{blocker.op} ({REFUSED}): {blocker.detail}") from None
        raise
    if partitioner:
        host = edge.exported_program().graph_module
        left = [blame(node, NOT_DELEGATED) for node in _computing(host)]
        parts = [part.original_module.graph_module for part in delegates(edge)]
        delegated = sum(1 for part in parts for _ in _computing(part))
        total = delegated + len(left)
        job.report(
            "delegation",
            Delegation(target=target, delegated=delegated, total=total, left=merged(left)),
        )
    return edge


def _being_serialized(error: BaseException, program: ExportedProgram) -> fx.Node | None:
    """The op that the partitioner has given to a delegate, whose own code then refuses it."""
    frames = (frame for cause in chain_of(error) for frame, _ in walk_tb(cause.__traceback__))
    held = (one.f_locals.get("node") for one in frames if one.f_code.co_name == "define_node")
    node = next((one for one in held if isinstance(one, fx.Node)), None)
    if node is None or original_name(node).startswith("aten."):
        return node
    # XNNPACK's own passes put a reshape before and after each 1-d convolution.
    convolutions = program.graph.find_nodes(
        op="call_function", target=torch.ops.aten.conv1d.default
    )
    return next((one for one in convolutions if dynamic_dimensions(one) > 1), None)


def delegates(edge: Any) -> list[Any]:
    modules = edge.exported_program().graph_module.modules()
    return [module for module in modules if isinstance(module, LoweredBackendModule)]


def _computing(module: fx.GraphModule) -> Iterator[fx.Node]:
    """Its ops, without the conversions between floats and integers around them."""
    for node in all_nodes(module):
        name = op_name(_op(node)) or ""
        bookkeeping = name.startswith(("higher_order.", "executorch_prim.", "aten.sym_"))
        if name and not bookkeeping and not is_conversion(_op(node)):
            yield node


def _op(node: fx.Node) -> Any:
    return node.target._op if isinstance(node.target, EdgeOpOverload) else node.target


@failing_with_cause()
def write(edge: Any, file: Path, *, initialize_buffers: bool, alias_views: bool) -> Compiled:
    parts = (all_nodes(part.original_module.graph_module) for part in delegates(edge))
    integer = sum(any(is_conversion(_op(node)) for node in nodes) for nodes in parts)
    program = write_pte(edge, file, initialize_buffers, alias_views)
    return Compiled(file, program, written_inputs(program), integer)


def require_kernels(compiled: Compiled, job: Job) -> None:
    """The runtime stops at the first op that it has no kernel for, and names it only in its log."""
    from executorch.runtime import Runtime

    registered = Runtime.get().operator_registry.operator_names
    missing = {}
    for node in all_nodes(compiled.program.graph_module):
        if schema := getattr(node.target, "_schema", None):
            kernel = f"{schema.name}.{schema.overload_name}".removesuffix(".")
            if kernel not in registered:
                missing[node] = kernel
    for blocker in merged(blame(node, NO_KERNEL, kernel) for node, kernel in missing.items()):
        job.report("blockers", blocker)
    if missing:
        kernels = ", ".join(dict.fromkeys(missing.values()))
        raise StageFailure(f"ExecuTorch's runtime has no kernel for {kernels}")
