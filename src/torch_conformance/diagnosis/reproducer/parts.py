"""What a repro.py is made of, besides its model, its exporter and its backend."""

import base64
import io
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torch_conformance.diagnosis.reproducer.files import EAGER_OK, EXPORT_OK, GONE, MISMATCH
from torch_conformance.tensors.comparison.values import find_fault

HERE = Path(__file__).resolve().parent


def embedded(text: str) -> Any:
    return torch.load(io.BytesIO(base64.b64decode(text)), weights_only=False)


def beside(name: str) -> Any:
    return torch.load(HERE / name, weights_only=False)


def tensors_of(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if torch.is_tensor(leaf)]


class Around(torch.nn.Module):
    """A module behind a forward that takes and returns flat tensors."""

    def __init__(self, saved: dict[str, Any], keeps_none: bool) -> None:
        super().__init__()
        self.part, self.keeps_none = saved["module"], keeps_none
        leaves, structure = pytree.tree_flatten(saved["calls"][0])

        def arguments(tensors: Sequence[torch.Tensor]) -> Any:
            supply = iter(tensors)
            filled = [next(supply) if torch.is_tensor(leaf) else leaf for leaf in leaves]
            return pytree.tree_unflatten(filled, structure)

        self.arguments = arguments

    def forward(self, *tensors: torch.Tensor) -> tuple[Any, ...]:
        args, kwargs = self.arguments(tensors)
        outputs = pytree.tree_leaves(self.part(*args, **kwargs))
        return tuple(x for x in outputs if torch.is_tensor(x) or (x is None and self.keeps_none))


def say(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def turn_tf32_off() -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def reproduce(build: Any, calls: Any, export: Any, load: Any, limits: Any, casts: bool) -> None:
    """`limits` are the cell's, by call and output. With `casts`, outputs get eager's dtype."""
    scratch = tempfile.TemporaryDirectory()
    os.chdir(scratch.name)
    turn_tf32_off()
    eager = build().eval()
    with torch.no_grad():
        expected = [[x.clone() for x in eager(*inputs) if x is not None] for inputs in calls()]
    say(EAGER_OK)
    exported = export(build().eval(), tuple(x.contiguous() for x in calls()[0]))
    say(EXPORT_OK)
    if load is None:
        return
    run = load(exported, [x.contiguous() for x in calls()[0]])
    for inputs, wanted, allowed in zip(calls(), expected, limits, strict=False):
        got = list(run(inputs))
        if len(got) != len(wanted):
            sys.exit(f"{MISMATCH}: there are {len(got)}, not {len(wanted)}.")
        for actual, right, limit in zip(got, wanted, allowed, strict=False):
            if fault := find_fault(actual.to(right.dtype) if casts else actual, right, limit):
                sys.exit(
                    f"{MISMATCH}: {fault[0]}, at flat index {fault[1]}.\n"
                    f"backend: {actual}\neager:   {right}\nlimits:  {limit}"
                )
    say(GONE)
