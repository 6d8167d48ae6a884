"""A script for a bug report: one sample, as the ATen calls that it comes down to."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import torch

from torch_conformance.contracts.standalone import joined
from torch_conformance.contracts.tolerance import limits_for
from torch_conformance.graph.ops import op_name
from torch_conformance.opsuite.attempts import precision_of, slack_of
from torch_conformance.sources.ops.sample import Alone, Sample, SideBySide
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.limits import Rule

_TEMPLATE = Path(__file__).with_name("repro.py.jinja")
#: They only check or copy what they are given, or say where a tensor is made.
_NO_WORK = (
    "aten._assert",
    "aten.sym_",
    "aten.lift_fresh",
    "aten.detach",
    "aten.view_as_",
    "aten.resolve_conj",
)
_PLACEMENT = ("pin_memory", "layout")
#: A tensor with more elements is better made by a formula.
MAX_LISTED = 24


class _InPairs(Alone):
    """Complex values go in and out as pairs, which every runtime takes."""

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        sample = self.sample
        given = zip(tensors, sample.tensors, strict=False)
        inputs = [torch.view_as_complex(x) if like.is_complex() else x for x, like in given]
        return _as_pairs(sample(inputs))


def _as_pairs(tensors: Iterable[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    return tuple(torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in tensors)


def reproducer_of(sample: Sample, cell: Cell) -> tuple[str | None, list[str]]:
    """The script for the sample's last call, and its ops. None where torch.export refuses it."""
    module, named = _InPairs(sample), SideBySide([sample]).inputs
    example, inputs = (_as_pairs(named([sample.calls[at]]).values()) for at in (0, -1))
    example = example if sample.axes else inputs
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in sample.axes)
    try:
        program = torch.export.export(module, example, dynamic_shapes=(shapes,) if shapes else None)
    except Exception:
        return None, [sample.name]
    nodes = list(program.graph.nodes)
    names = filter(None, (op_name(node.target) for node in nodes))
    ops = sorted({name for name in names if not name.startswith(_NO_WORK)}) or [sample.name]
    route = _route(cell, sample.axes)
    if route is None or any(node.op == "get_attr" for node in nodes):
        return None, ops
    signature, held = program.graph_signature, {**program.state_dict, **program.constants}
    backend, kind = cell.new_backend(), cell.new_exporter().makes
    precision = precision_of(Rule(backend.numerics(), precision=cell.axes.precision))
    slack = max(slack_of(sample, one, precision) for one in sample.calls[-1].expected)
    script = jinja2.Template(_TEMPLATE.read_text(encoding="utf-8"), trim_blocks=True).render(
        route=route,
        plugin=None if backend.short_reproducer(kind) else type(backend),
        options=backend.options.model_dump(mode="json", exclude_defaults=True),
        kind=kind,
        constants={x.arg.name: _literal(held[x.target]) for x in signature.input_specs if x.target},
        parameters=signature.user_inputs,
        statements=list(_statements(nodes)),
        inputs=list(map(_literal, inputs)),
        example=list(map(_literal, example)) if sample.axes else None,
        rtol=limits_for(precision)["relative_l2"],
        atol=f"{slack:.2g}",
    )
    lines = [line for line in joined(script).splitlines() if line.strip()]
    lines.sort(key=lambda line: not line.startswith(("import ", "from ", "os.environ")))
    return "".join(f"{line}\n" for line in lines), ops


def _route(cell: Cell, axes: Sequence[Any]) -> str | None:
    """Source that defines `export` and `load`."""
    exporter, backend = cell.new_exporter(), cell.new_backend()
    export = exporter.short_reproducer(axes)
    load = backend.short_reproducer(exporter.makes)
    return export and joined(export, load or "")


def _statements(nodes: Sequence[torch.fx.Node]) -> Iterator[str]:
    for node in nodes:
        if node.op == "output":
            yield f"return {_text(node.args[0])}"
        elif node.target is operator.getitem:
            yield f"{node.name} = {node.args[0]}[{node.args[1]}]"
        elif node.op == "call_function" and (node.users or "assert" not in str(node.target)):
            kwargs = (f"{k}={_text(v)}" for k, v in node.kwargs.items() if k not in _PLACEMENT)
            words = ", ".join([*map(_text, node.args), *kwargs])
            yield f"{node.name} = {_function(node.target)}({words})"


def _function(target: Any) -> str:
    if op_name(target):
        return f"torch.ops.{target}"
    module = target.__module__.removeprefix("_")
    return f"{module}.{target.__name__}"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return repr(str(value)) if isinstance(value, torch.device) else repr(value)


def is_long(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.numel() > MAX_LISTED


def ramp_like(tensor: torch.Tensor) -> torch.Tensor:
    """Values of about the same size, which a reproducer need not list."""
    steps = torch.arange(tensor.numel()) * 7 % 23 - 11
    return steps.reshape(tensor.shape).to(tensor.dtype) * _step_of(tensor)


def _step_of(tensor: torch.Tensor) -> float:
    largest = float(tensor.detach().abs().nan_to_num(0, 0).max())
    return float(2.0 ** round(math.log2(largest / 11))) if largest else 0.0


def _literal(tensor: Any) -> str:
    """With the fewest digits that give the same values."""
    if is_long(tensor) and torch.equal(tensor, ramp_like(tensor)):
        steps = f"(torch.arange({tensor.numel()}) * 7 % 23 - 11)"
        return f"{steps}.reshape({list(tensor.shape)}).to({tensor.dtype}) * {_step_of(tensor)}"
    if tensor.dtype in (torch.float32, torch.float16):
        values = [float(str(one)) for one in tensor.detach().numpy().flat]
    else:
        values = tensor.flatten().tolist()
    shape = "" if tensor.ndim == 1 else f".reshape({list(tensor.shape)})"
    return f"torch.tensor({values}, dtype={tensor.dtype}){shape}"
