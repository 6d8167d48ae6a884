"""The text of repro.py."""

import ast
import base64
import functools
import io
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from string import Template
from typing import Any

import torch
from torch import fx, nn

from torch_conformance.contracts import standalone
from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.vocabulary import Failure
from torch_conformance.diagnosis.failures.submodules import Part
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.reproducer.copying import copy_classes, source_of
from torch_conformance.diagnosis.reproducer.files import DATA, REPLAY, SCRIPT
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph.cutting import Subgraph
from torch_conformance.tensors.comparison import values
from torch_conformance.tensors.comparison.outputs import limits_of_calls

#: A tensor up to this many elements is written out, and saved data up to this size is embedded.
MAX_LITERAL = 128
MAX_EMBEDDED_BYTES = 256 << 10

#: Each line that a script may start with, and the names that it binds.
_IMPORTS = {
    "import base64": ["base64"],
    "import io": ["io"],
    "import os": ["os"],
    "import sys": ["sys"],
    "import tempfile": ["tempfile"],
    "from math import inf, nan": ["inf", "nan"],
    "from typing import Any": ["Any"],
    "import torch": ["torch"],
    "from torch import device": ["device"],
    "from torch.utils import _pytree as pytree": ["pytree"],
}
_NO_TF32 = "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False"

#: The cell converts the outputs' types after the tools are done, and a script does not.
_AS_EAGER = "            actual = actual.to(right.dtype)\n"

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
    """The model and the inputs of a script."""

    #: Defines `Model`, and `calls()`, which returns each call's input tensors.
    source: str
    #: What `data()` returns, as `torch.save` wrote it.
    data: bytes | None
    dynamic: list[dict[int, str]]
    #: The lines of a list that has, for each call, the limits of each output.
    limits: str
    #: The first two arguments of `replay`.
    model_and_calls: tuple[str, str] = ("Model().eval()", "[(tensors, {}) for tensors in calls()]")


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
    for of_call in limits_of_calls(failed.prober.eager_calls(module, inputs)[0], failed.rule()):
        lines.append("[")
        for limits in of_call.values():
            fields = (
                f"{name}={literal(value) if isinstance(value, torch.Tensor) else value}"
                for name, value in limits.plain().items()
            )
            lines += [f"    # {limits.origin}", f"    dict({', '.join(fields)}),"]
        lines.append("],")
    return textwrap.indent("\n".join(lines), " " * 8)


def of_graph(part: Subgraph, failed: FailedCell) -> Program:
    literal = _Literals()
    limits = _limits(part.module, [Inputs(*call) for call in part.calls], failed, literal)
    calls = "".join(f"        [{', '.join(map(literal, call))}],\n" for call in part.calls)
    classes = _classes(part.module, "Model", literal)
    libraries = set(re.findall(r"torch\.ops\.(torchvision|torchaudio)\.", classes))
    imports = "".join(f"import {name}  # Registers its ops.\n\n\n" for name in sorted(libraries))
    source = f"{imports}{classes}\n\ndef calls():\n    return [\n{calls}    ]\n"
    return Program(source, _saved(literal.large) if literal.large else None, part.dynamic, limits)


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
    or_none = " or x is None" if failed.cell.new_exporter().makes == "export" else ""
    dynamic = [] if part.path else [dict(axes) for axes in failed.subject.dynamic]
    source = f"{classes}\n{_AROUND_A_MODULE.format(or_none=or_none)}"
    return Program(source, data, dynamic, limits, ('data()["module"]', 'data()["calls"]'))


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
    return _filled(
        "repro.py.txt",
        program,
        failed,
        find_fault=standalone.source_of(values.__name__, "find_fault").strip(),
        limits=program.limits,
        as_eager="" if failed.failure.kind is Failure.DTYPE else _AS_EAGER,
        export=export.strip(),
        load=load.strip(),
    )


def _replaying(program: Program, failed: FailedCell) -> str:
    cell = failed.cell
    recipes, sources = [], [program.source.strip()]
    # Those that change the module have been applied to it.
    for recipe in (one for one in cell.recipes if one.point is not Point.MODULE):
        where, _, name = recipe.function.rpartition(":")
        if where.endswith(".py"):
            sources.append(source_of(recipe.load()))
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
    lines = [*program.model_and_calls, *(f"{key}={value!r}" for key, value in arguments.items())]
    return _filled(
        "replay.py.txt",
        replace(program, source="\n\n\n".join(sources)),
        failed,
        arguments="\n".join(f"        {line}," for line in lines),
    )


def _filled(name: str, program: Program, failed: FailedCell, **fields: Any) -> str:
    cell = failed.cell
    text = resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
    if cell.axes.device != "cuda":
        text = text.replace("    $no_tf32\n", "")
    fill = functools.partial(
        Template(text).substitute,
        route=f"{cell.exporter} to {cell.backend}",
        stage=failed.stage,
        model=program.source.strip(),
        data=_data_function(program.data),
        no_tf32=_NO_TF32,
        **fields,
    )
    nodes = ast.walk(ast.parse(fill(imports="")))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return fill(imports="\n".join(line for line, names in _IMPORTS.items() if used & set(names)))


def _data_function(data: bytes | None) -> str:
    if data is None:
        return ""
    if len(data) > MAX_EMBEDDED_BYTES:
        file = f'os.path.join(HERE, "{DATA}")'
    else:
        file = f'io.BytesIO(base64.b64decode("""\n{base64.encodebytes(data).decode()}"""))'
    return f"def data():\n    return torch.load({file}, weights_only=False)\n\n\n"
