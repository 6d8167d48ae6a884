"""TorchScript, by tracing and by scripting. Both make a file, as a deployment would."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.standalone import bound_source
from torch_conformance.core.errors import Mismatch, StageFailure
from torch_conformance.core.host import TORCH
from torch_conformance.graph.torchscript_errors import read_error, trace_check_cause

if TYPE_CHECKING:
    import torch

    from torch_conformance.contracts.flattening import Path
    from torch_conformance.contracts.job import Job


class Trace(Exporter):
    summary = "torch.jit.trace, saved as a TorchScript file"
    makes = "trace"
    requires = (TORCH,)
    preload = ("torch", "torch.fx.experimental.symbolic_shapes")

    def export(self, subject: Subject, job: Job) -> Artifact:
        import torch
        from torch.jit._trace import TracingCheckError

        from torch_conformance.tensors.reference.state import Snapshot

        # Tracing and its check each call the model, which may write to its inputs and buffers.
        examples = tuple(tensor.clone() for tensor in subject.inputs)
        before = Snapshot(subject.module)
        try:
            traced = torch.jit.trace(subject.flattened(), examples)
        except TracingCheckError as error:
            raise StageFailure(trace_check_cause(str(error))) from error
        except RuntimeError as error:
            raise StageFailure(read_error(str(error)).summary) from error
        # The trace shares the model's tensors, so this resets the ones that it saves too.
        before.restore()
        file = job.folder / "traced.pt"
        _save(traced, str(file))
        return Artifact(self.makes, file, subject.inputs, subject.dynamic, ops=_ops_of(traced))

    def reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        return bound_source("export", f"{__package__}.reproducers", "by_trace")


class Script(Exporter):
    summary = "torch.jit.script, saved as a TorchScript file"
    makes = "script"
    requires = (TORCH,)
    preload = ("torch", "torch.fx.experimental.symbolic_shapes")

    def export(self, subject: Subject, job: Job) -> Artifact:
        import torch

        try:
            scripted: Any = torch.jit.script(subject.module)
        except (RuntimeError, OSError, AssertionError, torch.jit.frontend.FrontendError) as error:
            # OSError is for a function without source, AssertionError for an unknown annotation.
            raise StageFailure(read_error(str(error)).summary) from error
        file = job.folder / "scripted.pt"
        _save(scripted, str(file))
        example = subject.signature.inputs
        _, *parameters = scripted.forward.schema.arguments
        defaults = {parameter.name: parameter.default_value for parameter in parameters}
        # Partials of plain data, since an artifact travels between processes.
        return Artifact(
            self.makes,
            file,
            subject.inputs,
            subject.dynamic,
            ops=_ops_of(scripted),
            arguments=functools.partial(_positional, example.args, example.kwargs, defaults),
            flatten_outputs=functools.partial(
                _eager_tensors, list(_tensors_by_path(subject.signature.outputs))
            ),
        )

    def reproducer(self, dynamic: Sequence[Mapping[int, str]]) -> str:
        return bound_source("export", f"{__package__}.reproducers", "by_script")


def _save(module: torch.jit.ScriptModule, file: str) -> None:
    try:
        module.save(file)
    except RuntimeError as error:
        # A call back into Python is only refused here.
        raise StageFailure(read_error(str(error)).summary) from error


def _ops_of(module: torch.jit.ScriptModule) -> list[str]:
    kinds = set(_node_kinds(module.inlined_graph))
    # `prim` is the language itself: constants, lists, branches.
    return sorted(kind.replace("::", ".") for kind in kinds if not kind.startswith("prim::"))


def _node_kinds(block: Any) -> Iterator[str]:
    for node in block.nodes():
        yield node.kind()
        subgraphs = [node.g("Subgraph")] if node.hasAttribute("Subgraph") else []
        for inner in (*node.blocks(), *subgraphs):
            yield from _node_kinds(inner)


def _positional(
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    defaults: dict[str, Any],
    tensors: Sequence[torch.Tensor],
) -> list[Any]:
    """C++ passes arguments by position. `defaults` has every parameter, in order."""
    from torch_conformance.contracts.flattening import with_tensors

    args, kwargs = with_tensors((args, kwargs), tensors)
    return list((defaults | dict(zip(defaults, args, strict=False)) | kwargs).values())


def _tensors_by_path(outputs: Any) -> dict[Path, torch.Tensor]:
    import torch

    from torch_conformance.contracts.flattening import leaves

    return {path: leaf for path, leaf in leaves(outputs) if torch.is_tensor(leaf)}


def _eager_tensors(paths: list[Path], outputs: Any) -> list[torch.Tensor]:
    """The tensors of a scripted call's result, in the order of eager's `paths`."""
    from torch_conformance.contracts.flattening import numbers_as_tensors, path_name

    found = _tensors_by_path(numbers_as_tensors(outputs))
    # A scripted forward has one return type for training and inference, so torchvision's pad
    # eager's result with what is empty in inference: `(losses, detections)`, `(logits, None)`.
    padded = isinstance(outputs, tuple) and len({path[0] for path in found}) == 1
    if padded and {path[1:] for path in found} == set(paths):
        found = {path[1:]: tensor for path, tensor in found.items()}
    if absent := [path for path in paths if path not in found]:
        raise Mismatch(f"the scripted model returns no {path_name(absent[0])}, and eager does")
    if extra := [path for path in found if path not in paths]:
        raise Mismatch(f"the scripted model returns {path_name(extra[0])}, and eager does not")
    return [found[path] for path in paths]
