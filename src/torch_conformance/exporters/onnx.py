"""torch.onnx: the exporter built on torch.export, and the older one built on TorchScript."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch_conformance.contracts.component import Options
from torch_conformance.contracts.exporter import Artifact, Exporter, Subject, input_name
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.standalone import bound_source, short_source
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.host import TORCH, Package
from torch_conformance.core.messages import describe, root_cause
from torch_conformance.exporters.export import dynamic_shapes

FILE_NAME = "model.onnx"
_NO_FUNCTION = re.compile(r"No ONNX function found for <OpOverload\(op='(.+?)', overload='(.+?)'")


class OnnxOptions(Options):
    #: None leaves the choice to torch.
    opset: int | None = None


class DynamoOptions(OnnxOptions):
    #: Whether onnxscript's optimizer runs, as it does by default.
    optimize: bool = True


def _export(subject: Subject, file: Path, opset: int | None, **how: Any) -> Any:
    import torch

    names = [input_name(position) for position in range(len(subject.inputs))]
    module, inputs = subject.program or subject.flattened(), tuple(subject.inputs)
    # Given a Path, the legacy exporter has no place for weights beyond 2 GiB.
    path = str(file)
    return torch.onnx.export(module, inputs, path, input_names=names, opset_version=opset, **how)


def _reproducer(**arguments: Any) -> str:
    return bound_source("export", f"{__package__}.reproducers", "by_onnx", **arguments)


class Onnx(Exporter):
    summary = "torch.onnx.export, through torch.export"
    makes = "onnx"
    starts_from = "export"
    requires = (TORCH, Package("onnx", "onnx"), Package("onnxscript", "onnx"))
    preload = (
        "torch_conformance.exporters.warm_export",
        "torch.onnx._internal.exporter._compat",
        "torch_conformance.exporters.warm_onnx",
    )
    options_type = DynamoOptions
    without_optimizer = {"optimize": False}

    def export(self, subject: Subject, job: Job) -> Artifact:
        import torch

        from torch_conformance.graph.ops import ops_in

        file = job.folder / FILE_NAME
        how = {"dynamic_shapes": dynamic_shapes(subject), "optimize": self.options.optimize}
        try:
            made = _export(subject, file, self.options.opset, dynamo=True, **how)
        except torch.onnx.OnnxExporterError as error:
            # Its own text says only which of three steps failed.
            raise StageFailure(describe(root_cause(error))) from error
        program = made.exported_program
        ops = ops_in(program)
        return Artifact(
            self.makes, file, subject.inputs, subject.dynamic, program, ops, complex_as_real=True
        )

    def reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        return _reproducer(dynamic=list(dynamic), dynamo=True, opset=self.options.opset)

    def lacking_op(self, message: str) -> str | None:
        named = _NO_FUNCTION.search(message)
        return named and f"{named[1]}.{named[2]}"

    def short_reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        if any(dynamic) or self.options.opset:
            return self.reproducer(dynamic)
        return short_source("export", f"{__package__}.reproducers", "briefly_by_onnx")


class OnnxLegacy(Exporter):
    summary = "torch.onnx.export(dynamo=False), through TorchScript"
    makes = "onnx"
    requires = (TORCH, Package("onnx", "onnx"))
    preload = ("torch.onnx", "onnx")
    options_type = OnnxOptions

    def export(self, subject: Subject, job: Job) -> Artifact:
        file = job.folder / FILE_NAME
        axes = {input_name(n): dict(names) for n, names in enumerate(subject.dynamic) if names}
        _export(subject, file, self.options.opset, dynamo=False, dynamic_axes=axes or None)
        return Artifact(self.makes, file, subject.inputs, subject.dynamic)

    def reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        return _reproducer(dynamic=list(dynamic), dynamo=False, opset=self.options.opset)
