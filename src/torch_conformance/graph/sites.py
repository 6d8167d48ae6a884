"""Where an op comes from: its name before decomposition, its module and its line of Python."""

import contextlib
import inspect
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias, TypeVar

import torch

from torch_conformance.core import kinds
from torch_conformance.core.messages import chain_of
from torch_conformance.core.record import Blocker
from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.ops import op_name
from torch_conformance.graph.torch_hooks import TORCH_FOLDER
from torch_conformance.tensors.comparison.tensors import dtype_name

Frame: TypeAlias = tuple[str, int]
#: Python's own frames with their lines, outermost first.
Stack: TypeAlias = Sequence[tuple[FrameType, int]]
Value = TypeVar("Value")


_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_RECIPES = f"{os.sep}recipes{os.sep}"
_INTERCEPTORS = f"{_RECIPES}python_code{os.sep}"
_STANDARD_LIBRARY = f"{Path(contextlib.__file__).parent}{os.sep}"
_TORCHVISION = f"{os.sep}torchvision{os.sep}"
_PYTHON_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_TRACED_FRAME = re.compile(r"^(\S.*\.py)\((\d+)\): \S+$", re.MULTILINE)
_OVERLOAD = re.compile(r"(\w+\.\w+)\.\w+")


def frames_in(stack: str) -> list[Frame]:
    """The frames of a printed stack, outermost first. TorchScript prints them the other way."""
    found = _PYTHON_FRAME.findall(stack) or _TRACED_FRAME.findall(stack)[::-1]
    return [(file, int(line)) for file, line in found]


def below_adapter(frames: Sequence[Frame]) -> list[Frame]:
    """The frames of the model's own call, without what called it or what listened in."""
    adapter = f"{_PACKAGE}contracts{os.sep}flattening.py"
    start = max((at + 1 for at, (file, _) in enumerate(frames) if file == adapter), default=0)
    return [frame for frame in frames[start:] if not _is_plumbing(frame[0])]


def _is_plumbing(file: str) -> bool:
    standard = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
    # A recipe's code stands in for the model's, unless it only intercepts the model's own calls.
    inner = file[len(_PACKAGE) - 1 :]
    ours = file.startswith(_PACKAGE) and (_RECIPES not in inner or _INTERCEPTORS in inner)
    return standard or ours or file.startswith("<")


def is_torch(frame: Frame) -> bool:
    return frame[0].startswith(TORCH_FOLDER)


def place(blocker: Blocker, frames: Sequence[Frame]) -> Blocker:
    """Give it the innermost line outside torch, or for a model made of torch.nn alone, in that."""
    frames = below_adapter(frames)
    own = [frame for frame in frames if not is_torch(frame)]
    # The user can change the call of one of torchvision's functions, and not the function.
    if blocker.kind in (kinds.BRANCH, kinds.SIZE, kinds.NUMBER, kinds.BAKED_IN):
        for part in (_TORCHVISION, f"{_TORCHVISION}ops{os.sep}"):
            own = [frame for frame in own if part not in frame[0]] or own
    layers = [frame for frame in frames if frame[0].startswith(f"{TORCH_FOLDER}nn{os.sep}modules")]
    layers = [frame for frame in layers if Path(frame[0]).name != "module.py"]
    for file, line in (own or layers)[-1:]:
        blocker.source = f"{file}:{line}"
        blocker.code = linecache.getline(file, line).strip() or None
    return blocker


def live_stack() -> Stack:
    return list(traceback.walk_stack(sys._getframe()))[::-1]


def module_paths(root: torch.nn.Module) -> dict[int, str]:
    """By the id of each module."""
    return {id(module): path for path, module in root.named_modules()}


def place_on(blocker: Blocker, stack: Stack, paths: Mapping[int, str]) -> Blocker:
    """Give it the line, and the innermost module on `stack`. `module` is None outside the model."""
    # Of torch's own methods only calls count: a container that is indexed is not called.
    callers = (
        id(frame.f_locals.get("self"))
        for frame, _ in reversed(stack)
        if frame.f_code.co_name == "_call_impl"
        or not frame.f_code.co_filename.startswith(TORCH_FOLDER)
    )
    blocker.module = next((paths[caller] for caller in callers if caller in paths), None)
    return place(blocker, [(frame.f_code.co_filename, line) for frame, line in stack])


def locals_on(stack: Stack, kind: type[Value]) -> list[Value]:
    """The variables of this type that the frames hold, outermost first."""
    return [one for frame, _ in stack for one in frame.f_locals.values() if isinstance(one, kind)]


def module_path(path: str) -> str:
    """Without the adapter that flattens the call."""
    return re.sub(r"^(_export_root\.)?model(\.|$)", "", path)


def module_of(node: torch.fx.Node) -> str:
    modules = list((node.meta.get("nn_module_stack") or {}).values())
    return module_path(modules[-1][0]) if modules else ""


def frames_of(node: torch.fx.Node) -> list[Frame]:
    return frames_in(node.meta.get("stack_trace") or "")


def forward_of(module: Any) -> Frame:
    code = inspect.unwrap(module.forward).__code__
    return code.co_filename, code.co_firstlineno


def type_text(tensor: torch.Tensor) -> str:
    # Under TorchScript's tracer, sizes are tensors.
    sizes = (int(size) if torch.is_tensor(size) else size for size in tensor.shape)
    return f"{dtype_name(tensor)}[{','.join(map(str, sizes))}]"


def original_name(node: torch.fx.Node) -> str:
    name, history = op_name(node.target), node.meta.get("from_node")
    while history:
        if overload := _OVERLOAD.fullmatch(history[0].target):
            namespace = overload[1].partition(".")[0]
            name = overload[1] if namespace in torch.ops else name
        history = history[0].from_node
    if name is None and isinstance(node.meta.get("val"), torch.SymInt):
        # Arithmetic on sizes, which is only in the graph because one of them is dynamic.
        return "aten.sym_size"
    return name or f"python.{getattr(node.target, '__name__', node.target)}"


def blame(node: torch.fx.Node, kind: str, detail: str = "", *, confirmed: bool = True) -> Blocker:
    operands = torch.fx.node.map_arg((node.args, node.kwargs), lambda arg: arg.meta.get("val"))
    tensors = [leaf for leaf in pytree.tree_leaves(operands) if isinstance(leaf, torch.Tensor)]
    blocker = Blocker(
        op=original_name(node),
        module=module_of(node),
        kind=kind,
        detail=detail,
        arguments=[type_text(tensor) for tensor in tensors],
        confirmed=confirmed,
    )
    return place(blocker, frames_of(node))


def merged(blockers: Iterable[Blocker]) -> list[Blocker]:
    """One for each op, fault and line. It keeps the module and arguments of the first."""
    found: dict[tuple[Any, ...], Blocker] = {}
    for blocker in blockers:
        key = (blocker.op, blocker.kind, blocker.source, blocker.confirmed)
        if key in found:
            found[key].count += blocker.count
        else:
            found[key] = blocker.model_copy()
    return list(found.values())


def all_nodes(module: torch.fx.GraphModule) -> Iterator[torch.fx.Node]:
    """Those in branches and loops too."""
    for part in module.modules():
        if isinstance(part, torch.fx.GraphModule):
            yield from part.graph.nodes


def node_being_processed(error: BaseException) -> torch.fx.Node | None:
    """The op that a tool was working on when it raised: any that walks a graph holds it."""
    for cause in chain_of(error):
        for frame, _ in traceback.walk_tb(cause.__traceback__):
            for name in ("n", "node"):
                held = frame.f_locals.get(name)
                if isinstance(held, torch.fx.Node) and held.op == "call_function":
                    return held
    return None
