"""What the backends that go through ExecuTorch share, and the one with XNNPACK."""

from __future__ import annotations

import re
import shutil
import sys
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.component import Options
from torch_conformance.contracts.job import Job, captured_stderr
from torch_conformance.contracts.narrowing import Narrowing
from torch_conformance.contracts.shipping import Names, Saved, updated
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import Package

if TYPE_CHECKING:
    import torch

    from torch_conformance.backends.executorch.lowering import Compiled
    from torch_conformance.contracts.exporter import Artifact

FILE_NAME = "model.pte"
_GIVE_A_MAX = " Give the dimension a `max`: without one, ExecuTorch takes the example's size."
#: A line of the runtime's log, after the place in its source. Those about the processor are noise.
_LOGGED = re.compile(r"^\[(?!cpuinfo|threadpool)\S+:\d+\] (.+)", re.MULTILINE)


class ExecuTorchOptions(Options):
    #: Store the first value of each buffer that the model updates. ExecuTorch drops it otherwise.
    initialize_buffers: bool = False


class ExecuTorch(Backend):
    takes = frozenset({"export"})
    suffixes = (".pte",)
    preload: ClassVar[tuple[str, ...]] = ("torch_conformance.backends.executorch.lowering",)
    options: ExecuTorchOptions
    #: Whether a view on the host may share its base's memory, as is ExecuTorch's default.
    alias_views: ClassVar[bool] = True

    @abstractmethod
    def quantizer(self, plan: Narrowing, kept: Collection[torch.fx.Node]) -> Any:
        """The PT2E quantizer that suits the delegate, and that leaves the `kept` ops alone."""

    @abstractmethod
    def open_compiled(self, compiled: Compiled, job: Job) -> Any:
        """The `Model` of `runtime_module`."""

    @classmethod
    def quantizations(cls, kind: str) -> tuple[str, ...]:
        return ("none", "int8")

    def quantize(
        self, artifact: Artifact, scheme: str, samples: Sequence[Sequence[torch.Tensor]], job: Job
    ) -> Artifact:
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

        from torch_conformance.backends.executorch import lowering
        from torch_conformance.quantization.formats.program import float_nodes, through_quantizer

        @lowering.failing_with_cause()
        def quantize(module: torch.fx.GraphModule) -> Any:
            lowering.keep_integer_scalars(module)
            kept = set(float_nodes(module, artifact.narrowing))
            observed = prepare_pt2e(module, self.quantizer(artifact.narrowing, kept))
            for sample in samples:
                observed(*sample)
            return convert_pt2e(observed)

        return through_quantizer(artifact, quantize)

    def integer_kernels(self, compiled: Compiled, job: Job) -> int:
        return compiled.integer_delegates

    def compile(self, converted: Any, job: Job) -> Compiled:
        from torch_conformance.backends.executorch.lowering import write

        return write(
            converted,
            job.folder / FILE_NAME,
            initialize_buffers=self.options.initialize_buffers,
            alias_views=self.alias_views,
        )

    def load(self, compiled: Compiled, job: Job) -> Runner:
        from torch_conformance.backends.executorch.lowering import require_kernels
        from torch_conformance.backends.executorch.program import keeping_writes

        require_kernels(compiled, job)
        model = _with_logged_cause(lambda: self.open_compiled(compiled, job))
        run = keeping_writes(model, compiled.written)
        ranges = compiled.program.range_constraints.values()
        advice = _GIVE_A_MAX if any(one.upper >= sys.maxsize - 1 for one in ranges) else ""
        return lambda inputs: _with_logged_cause(lambda: run(inputs), advice)

    def save(self, compiled: Compiled, folder: Path, names: Names, job: Job) -> Saved:
        written = [updated(names.inputs[position]) for position in compiled.written]
        file = Path(shutil.copy(compiled.file, folder / FILE_NAME))
        return Saved(file, Names(names.inputs, [*written, *names.outputs]))

    def reproducer_by(self, function: str, **arguments: Any) -> str:
        """`function` is one of the module `reproducer`."""
        arguments |= {"initialize_buffers": self.options.initialize_buffers}
        return bound_source("load", f"{__package__}.reproducer", function, **arguments)


def _with_logged_cause(call: Callable[[], Any], if_too_large: str = "") -> Any:
    """The runtime raises a bare error code, and writes what went wrong to its log."""
    try:
        with captured_stderr() as log:
            return call()
    except RuntimeError as error:
        cause = _LOGGED.search(log.text)
        if cause is None:
            raise
        advice = if_too_large if "resize a bounded tensor" in cause[1] else ""
        raise StageFailure(f"{cause[1]}{advice}") from error


class XnnpackOptions(ExecuTorchOptions):
    #: With `portable`, nothing is delegated: every op runs in the runtime's own kernels.
    kernels: Literal["xnnpack", "portable"] = "xnnpack"
    #: Avoid the ops on dynamic sizes that ExecuTorch or XNNPACK refuses, or gets wrong.
    mend_dynamic_sizes: bool = False


class Xnnpack(ExecuTorch):
    summary = "ExecuTorch's runtime, with XNNPACK"
    requires = (Package("executorch", "executorch"), Package("torchao", "executorch"))
    preload = (*ExecuTorch.preload, f"{__package__}.warm_xnnpack")
    options_type = XnnpackOptions
    options: XnnpackOptions
    runtime_module = f"{__package__}.runtime"

    def quantizer(self, plan: Narrowing, kept: Collection[torch.fx.Node]) -> Any:
        import torch
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
        from torchao.quantization.pt2e.quantizer import QuantizationAnnotation

        config = xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=True, is_dynamic=plan.int8_dynamic
        )
        quantizer = xnnpack_quantizer.XNNPACKQuantizer()
        # Its own filter function is not asked about `cat`.
        for node in kept:
            node.meta["quantization_annotation"] = QuantizationAnnotation(_annotated=True)
        if plan.int8_dynamic:
            return quantizer.set_operator_type(torch.ops.aten.linear.default, config)
        return quantizer.set_global(config)

    def convert(self, artifact: Artifact, job: Job) -> Any:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        from torch_conformance.backends.executorch.lowering import lower

        partitioner = XnnpackPartitioner() if self.options.kernels == "xnnpack" else None
        return lower(
            artifact.value, partitioner, "XNNPACK", job, mended=self.options.mend_dynamic_sizes
        )

    def reproducer(self, kind: str) -> str | None:
        if self.options.mend_dynamic_sizes:
            return None
        return self.reproducer_by("with_xnnpack", delegates=self.options.kernels == "xnnpack")

    def open_compiled(self, compiled: Compiled, job: Job) -> Any:
        from torch_conformance.backends.executorch.runtime import PteModel

        return PteModel(compiled.file, self.settings(job))
