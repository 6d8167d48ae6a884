"""The text of repro.py."""

import base64
import io
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.recipe import Point
from torch_conformance.contracts.standalone import bound_source, joined, source_of
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.failures.submodules import Part
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.reproducer.copying import copy_classes, copy_definitions
from torch_conformance.diagnosis.reproducer.files import DATA, REPLAY, SCRIPT
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph.cutting import Subgraph
from torch_conformance.tensors.comparison.outputs import limits_of_calls

#: A tensor up to this many elements is written out, and saved data up to this size is embedded.
MAX_LITERAL = 128
MAX_EMBEDDED_BYTES = 256 << 10

_PARTS = f"{__package__}.parts"
#: The names that fx's code and the literals use.
_IMPORTS = "from math import inf, nan\nimport torch\nfrom torch import device"


@dataclass(frozen=True)
class Program:
    """The model and the inputs of a script."""

    #: Defines the model's classes.
    source: str
    #: Expressions for the model, and for each call's input tensors.
    model: str
    calls: str
    #: What `data()` returns, as `torch.save` wrote it.
    data: bytes | None
    dynamic: list[dict[int, str]]
    #: The lines of a list that has, for each call, the limits of each output.
    limits: str
    #: The first two arguments of `replay`.
    replayed: tuple[str, str]


class _Literals:
    """Writes tensors as source. The large ones are kept, for `data()` to return."""

    def __init__(self) -> None:
        self.large: dict[str, torch.Tensor] = {}

    def __call__(self, tensor: torch.Tensor) -> str:
        device = "" if tensor.device.type == "cpu" else f'.to("{tensor.device.type}")'
        if not 0 < tensor.numel() <= MAX_LITERAL:
            self.large[name := f"tensor_{len(self.large)}"] = tensor.detach().cpu().clone()
            return f'data()["{name}"]{device}'
        return f"torch.tensor({tensor.tolist()}, dtype={tensor.dtype}){device}"


def _limits(
    module: nn.Module, inputs: Sequence[Inputs], failed: FailedCell, literal: _Literals
) -> str:
    if failed.prepared.artifact is None:
        return ""
    lines = []
    calls = failed.prober.eager_calls(module, inputs, failed.probed_calls)[0]
    for of_call in limits_of_calls(calls, failed.rule()):
        lines.append("[")
        for limits in of_call.values():
            fields = (
                f"{name}={literal(value) if isinstance(value, torch.Tensor) else value}"
                for name, value in limits.plain().items()
            )
            lines += [f"    # {limits.origin}", f"    dict({', '.join(fields)}),"]
        lines.append("],")
    return textwrap.indent("\n".join(lines), "    ")


def of_graph(part: Subgraph, failed: FailedCell) -> Program:
    literal = _Literals()
    limits = _limits(part.module, [Inputs(*call) for call in part.calls], failed, literal)
    lines = "".join(f"    [{', '.join(map(literal, call))}],\n" for call in part.calls)
    calls, classes = f"[\n{lines}]", _classes(part.module, "Reduced", literal)
    libraries = set(re.findall(r"torch\.ops\.(torchvision|torchaudio)\.", classes))
    imports = "".join(f"import {name}  # Registers its ops.\n\n\n" for name in sorted(libraries))
    data = _saved(literal.large) if literal.large else None
    replayed = ("Reduced().eval()", f"[(tensors, {{}}) for tensors in {calls}]")
    return Program(imports + classes, "Reduced()", calls, data, part.dynamic, limits, replayed)


def _classes(module: fx.GraphModule, name: str, literal: _Literals) -> str:
    inner, lines = "", []
    for attribute in dict.fromkeys(
        str(node.target) for node in module.graph.find_nodes(op="get_attr")
    ):
        value = getattr(module, attribute)
        if isinstance(value, fx.GraphModule):
            inner += _classes(value, f"{name}_{attribute}", literal) + "\n\n"
            lines.append(f"self.{attribute} = {name}_{attribute}()")
        elif isinstance(value, nn.Parameter):
            frozen = "" if value.requires_grad else ", requires_grad=False"
            lines.append(f"self.{attribute} = torch.nn.Parameter({literal(value)}{frozen})")
        else:
            kept = ", persistent=False" if attribute in module._non_persistent_buffers_set else ""
            lines.append(f'self.register_buffer("{attribute}", {literal(value)}{kept})')
    start = "def __init__(self):\n" + textwrap.indent(
        "\n".join(["super().__init__()", *lines]), "    "
    )
    # fx ends a line by freeing the values that it has used.
    forward = re.sub(r";  [\w =]+ = None$", "", module.code.strip(), flags=re.MULTILINE)
    body = f"{start}\n\n{forward}" if lines else forward
    return f"{inner}class {name}(torch.nn.Module):\n{textwrap.indent(body, '    ')}\n"


def of_module(part: Part, failed: FailedCell) -> Program:
    """The module's classes are copied into the script, and its state is pickled."""
    calls = [(one.args, one.kwargs) for one in part.inputs]
    literal = _Literals()
    limits = _limits(part.module, part.inputs, failed, literal)
    classes, data = copy_classes({"module": part.module, "calls": calls, **literal.large}, _saved)
    # Only torch.export lets a converter see a None among the outputs.
    keeps_none = failed.cell.new_exporter().makes == "export"
    return Program(
        joined(classes, source_of(_PARTS, "Around", "tensors_of")),
        f"Around(data(), keeps_none={keeps_none})",
        'list(map(tensors_of, data()["calls"]))',
        data,
        [] if part.path else [dict(axes) for axes in failed.subject.dynamic],
        limits,
        ('data()["module"]', 'data()["calls"]'),
    )


def _saved(value: Any) -> bytes:
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def write(program: Program, failed: FailedCell) -> None:
    """Write the script that calls this project, and if it can be, one that needs only the tools."""
    folder = failed.job.folder
    if program.data and len(program.data) > MAX_EMBEDDED_BYTES:
        (folder / DATA).write_bytes(program.data)
    (folder / REPLAY).write_text(_replaying(program, failed), encoding="utf-8")
    if text := _standalone(program, failed):
        (folder / SCRIPT).write_text(text, encoding="utf-8")


def _standalone(program: Program, failed: FailedCell) -> str | None:
    cell = failed.cell
    exporter, backend = cell.new_exporter(), configured_backend(cell)
    export = exporter.reproducer(program.dynamic)
    load = backend.reproducer(exporter.makes) if failed.prepared.artifact else "load = None"
    # A script has no quantizer, and no limits in quantization steps.
    quantizes = failed.prepared.artifact and cell.axes.quantization != "none"
    if export is None or load is None or quantizes:
        return None
    arguments = (
        f"build=lambda: {program.model}",
        f"calls=lambda: {program.calls}",
        "export=export",
        "load=load",
        f"limits=[\n{program.limits}\n]",
        # The cell converts the outputs' types after the tools are done.
        f"casts={failed.failure.kind is not Failure.DTYPE}",
    )
    parts = (export, load, source_of(_PARTS, "reproduce"))
    return _script(program, failed, parts, "reproduce", arguments)


def _replaying(program: Program, failed: FailedCell) -> str:
    cell = failed.cell
    recipes, sources = [], [f"from {__package__}.replay import replay"]
    # Those that change the module have been applied to it.
    for recipe in (one for one in cell.recipes if one.point is not Point.MODULE):
        where, _, name = recipe.function.rpartition(":")
        if where.endswith(".py"):
            sources.append(copy_definitions(recipe.load()))
            where = "__main__"
        recipes.append((recipe.name, str(recipe.point), f"{where}:{name}", *recipe.arguments))
    tolerances = filter(None, (failed.reference.tolerance, *cell.tolerances))
    arguments = {
        "dynamic": program.dynamic,
        "exporter": (cell.exporter, cell.new_exporter().options.model_dump(mode="json")),
        "backend": (cell.backend, cell.new_backend().options.model_dump(mode="json")),
        "recipes": recipes,
        "axes": cell.axes.changed_axes(),
        "tolerances": [vars(one) for one in tolerances],
    }
    lines = [*program.replayed, *(f"{key}={value!r}" for key, value in arguments.items())]
    return _script(program, failed, sources, "replay", lines)


def _script(
    program: Program, failed: FailedCell, parts: Sequence[str], main: str, arguments: Sequence[str]
) -> str:
    """`parts` follow the model, and the function `main` is called with `arguments`."""
    route = f"{failed.cell.exporter} to {failed.cell.backend}"
    title = f"# {route} fails at stage {failed.stage}. This script exits non-zero while it does."
    listed = textwrap.indent("".join(f"{argument},\n" for argument in arguments), " " * 8)
    call = f'if __name__ == "__main__":\n    {main}(\n{listed}    )'
    return f"{title}\n\n{joined(_IMPORTS, program.source, *parts, _data(program.data), call)}"


def _data(data: bytes | None) -> str:
    if data is None:
        return ""
    if len(data) > MAX_EMBEDDED_BYTES:
        return bound_source("data", _PARTS, "beside", name=DATA)
    return bound_source("data", _PARTS, "embedded", text=base64.encodebytes(data).decode())
