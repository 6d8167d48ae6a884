"""The text of repro.py."""

import ast
import base64
import io
import re
import textwrap
from dataclasses import dataclass
from importlib import resources
from string import Template
from typing import Any

import torch
from torch import fx, nn

from torch_conformance.contracts.tolerance import limits_for
from torch_conformance.core.errors import StageFailure
from torch_conformance.diagnosis.failures.submodules import Part
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.reproducer.copying import copy_classes
from torch_conformance.diagnosis.reproducer.minimize import DATA, SCRIPT
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph.cutting import Subgraph

#: A tensor up to this many elements is written out, and saved data up to this size is embedded.
MAX_LITERAL = 128
MAX_EMBEDDED_BYTES = 256 << 10

_OPTIONAL_IMPORTS = {
    "import base64": ["base64"],
    "import io": ["io"],
    "from math import inf, nan": ["inf", "nan"],
    "from torch import device": ["device"],
    "from torch.utils import _pytree as pytree": ["pytree"],
}
_SHAPES = "(tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in DYNAMIC),)"
_ONNX = """\
names = [f"input_{{n}}" for n in range(len(inputs))]
torch.onnx.export(
    model, inputs, "model.onnx", input_names=names, opset_version={opset},
    {how},
)
return "model.onnx"
"""
#: By exporter: the body of `export(model, inputs)`, for static and for dynamic shapes.
_EXPORTS = {
    "export": (
        "return torch.export.export(model, inputs)",
        f"shapes = {_SHAPES}\nreturn torch.export.export(model, inputs, dynamic_shapes=shapes)",
    ),
    "onnx": (
        _ONNX.replace("{how}", "dynamo=True"),
        _ONNX.replace("{how}", f"dynamo=True, dynamic_shapes={_SHAPES}"),
    ),
    "onnx-legacy": (
        _ONNX.replace("{how}", "dynamo=False"),
        _ONNX.replace("{how}", "dynamo=False, dynamic_axes=dict(zip(names, DYNAMIC))"),
    ),
    "trace": ('torch.jit.trace(model, inputs).save("model.pt")\nreturn "model.pt"',) * 2,
    "script": ('torch.jit.script(model.part).save("model.pt")\nreturn "model.pt"',) * 2,
}

_AROUND_A_MODULE = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.part = data()["module"]
        leaves, structure = pytree.tree_flatten(data()["calls"][0])

        def arguments(tensors):
            supply = iter(tensors)
            filled = [next(supply) if torch.is_tensor(leaf) else leaf for leaf in leaves]
            return pytree.tree_unflatten(filled, structure)

        self.arguments = arguments

    def forward(self, *tensors):
        args, kwargs = self.arguments(tensors)
        outputs = pytree.tree_leaves(self.part(*args, **kwargs))
        return tuple(x for x in outputs if torch.is_tensor(x){or_none})


def calls():
    return [[x for x in pytree.tree_leaves(call) if torch.is_tensor(x)] for call in data()["calls"]]
"""


@dataclass(frozen=True)
class Program:
    #: Defines `Model`, and `calls()`, which returns each call's input tensors.
    source: str
    #: What `data()` returns, as `torch.save` wrote it.
    data: bytes | None
    dynamic: list[dict[int, str]]


def of_graph(part: Subgraph) -> Program:
    large: dict[str, torch.Tensor] = {}

    def literal(tensor: torch.Tensor) -> str:
        device = "" if tensor.device.type == "cpu" else f'.to("{tensor.device.type}")'
        if not 0 < tensor.numel() <= MAX_LITERAL:
            large[name := f"tensor_{len(large)}"] = tensor.detach().cpu().clone()
            return f'data()["{name}"]{device}'
        return f"torch.tensor({tensor.tolist()}, dtype={tensor.dtype}){device}"

    calls = "".join(f"        [{', '.join(map(literal, call))}],\n" for call in part.calls)
    classes = _classes(part.module, "Model", literal)
    libraries = set(re.findall(r"torch\.ops\.(torchvision|torchaudio)\.", classes))
    imports = "".join(f"import {name}  # Registers its ops.\n\n\n" for name in sorted(libraries))
    source = f"{imports}{classes}\n\ndef calls():\n    return [\n{calls}    ]\n"
    return Program(source, _saved(large) if large else None, part.dynamic)


def _classes(module: fx.GraphModule, name: str, literal: Any) -> str:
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
            kept = ", persistent=False" * (attribute in module._non_persistent_buffers_set)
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
    classes, data = copy_classes({"module": part.module, "calls": calls}, _saved)
    # Only torch.export lets a converter see a None among the outputs.
    or_none = " or x is None" * (failed.cell.new_exporter().makes == "export")
    dynamic = [] if part.path else [dict(axes) for axes in failed.subject.dynamic]
    return Program(f"{classes}\n{_AROUND_A_MODULE.format(or_none=or_none)}", data, dynamic)


def _saved(value: Any) -> bytes:
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def write(program: Program, failed: FailedCell) -> None:
    cell, folder = failed.cell, failed.job.folder
    exporter, backend = cell.new_exporter(), configured_backend(cell)
    load = backend.reproducer(exporter.makes)
    if cell.exporter not in _EXPORTS or (load is None and failed.prepared.artifact is not None):
        lacking = f"exporter {cell.exporter}" if load else f"backend {cell.backend}"
        raise StageFailure(f"the {lacking} does not say how to repeat it in a script")
    export = _EXPORTS[cell.exporter][any(program.dynamic)]
    export = export.format(opset=getattr(exporter.options, "opset", None)).strip()
    precision = (
        cell.axes.precision if cell.axes.precision != "float32" else backend.numerics().precision
    )
    template = resources.files(__package__).joinpath("repro.py.txt").read_text(encoding="utf-8")
    text = Template(template).substitute(
        route=f"{cell.exporter} to {cell.backend}",
        stage=failed.stage,
        limits=limits_for(precision, failed.reference.tolerance, *cell.tolerances),
        check_dtype=failed.failure.message.startswith("dtype"),
        dynamic=f"DYNAMIC = {program.dynamic}\n" * any(program.dynamic),
        model=program.source.strip(),
        export=textwrap.indent(export, "    "),
        load=load.strip() if load and failed.prepared.artifact else "load = None",
        data=_data_function(program.data),
    )
    if program.data and len(program.data) > MAX_EMBEDDED_BYTES:
        (folder / DATA).write_bytes(program.data)
    (folder / SCRIPT).write_text(_without_unused_imports(text), encoding="utf-8")


def _without_unused_imports(text: str) -> str:
    """The template imports what any script might need."""
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    for line, names in _OPTIONAL_IMPORTS.items():
        if used.isdisjoint(names):
            text = text.replace(f"{line}\n", "", 1)
    return text


def _data_function(data: bytes | None) -> str:
    if data is None:
        return ""
    if len(data) > MAX_EMBEDDED_BYTES:
        file = f'os.path.join(HERE, "{DATA}")'
    else:
        file = f'io.BytesIO(base64.b64decode("""\n{base64.encodebytes(data).decode()}"""))'
    return f"def data():\n    return torch.load({file}, weights_only=False)\n\n\n"
