"""The layers that hardly reach the outputs, so that a backend could get them wrong unnoticed."""

import collections
import contextlib
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from torch_conformance.contracts.flattening import map_tensors, tensors_in
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.outputs import Rule, compare
from torch_conformance.tensors.comparison.tensors import dense, is_inexact
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.flow import Flow

#: Layers are tried one by one where that takes no more ops and multiplications than this.
MAX_OPS = 6000
MAX_WORK = 2e9
#: A larger model has this many groups of alike layers tried.
MIN_TRIALS = 3
#: No tolerance lets an output change by this share.
NOTICED = 0.3


@dataclass(frozen=True)
class Trial:
    """The outputs when some layers of one class return zeros."""

    kind: str
    paths: Sequence[str]
    calls: Sequence[Call]
    outputs: Sequence[Any]


def weak_layers(eager: Eager, calls: Sequence[Call]) -> list[Trial]:
    """The trials whose outputs are near eager's. Whether they are too near depends on the rule."""
    seen = eager.observation
    if seen is None:
        return []
    allowed = int(max(min(MAX_OPS // max(seen.ops, 1), MAX_WORK // max(seen.work, 1)), MIN_TRIALS))
    layers = computing_layers(eager, calls[0])
    groups = collections.defaultdict(list)
    for path, layer in layers.items():
        place = path if len(layers) <= allowed else re.sub(r"\d+", "*", path)
        groups[type(layer).__name__, place].append(path)
    # Those without weights first: an activation is what a backend is likeliest to get wrong.
    order = sorted(groups.items(), key=lambda x: (bool(layers[x[1][0]]._parameters), -len(x[1])))
    tried = calls[: 2 if seen.work > MAX_WORK / 10 else 8]
    trials = []
    for (kind, _), paths in order[:allowed]:
        with _hooked([layers[path] for path in paths], _zeros):
            if outputs := _near_outputs(eager, tried):
                trials.append(Trial(kind, paths, tried, outputs))
        if eager.stateful:
            eager.snapshot.restore()
    eager.snapshot.restore()
    used = _used(eager, calls[0], {path: layers[path] for one in trials for path in one.paths})
    return [one for one in trials if used.intersection(one.paths)]


def _used(eager: Eager, call: Call, layers: Mapping[str, nn.Module]) -> frozenset[Hashable]:
    """A layer whose result the model throws away is in no file, and needs no test."""
    flow, paths = Flow(), {layer: path for path, layer in layers.items()}

    def mark(layer: nn.Module, args: Any, outputs: Any) -> None:
        for tensor in tensors_in(outputs):
            flow.mark(tensor, paths[layer])

    if not layers:
        return frozenset()
    with eager.restoring(), _hooked(list(paths), mark):
        results = eager.followed(call, flow, flow.mark)
        return flow.of(*results, *eager.module.buffers()) | flow.read


def blind_layers(trials: Sequence[Trial], rule: Rule) -> list[Trial]:
    return [one for one in trials if not compare(one.calls, one.outputs, rule).problem]


def describe_blindness(blind: Sequence[Trial]) -> str:
    by_kind: dict[str, list[str]] = collections.defaultdict(list)
    for trial in blind:
        by_kind[trial.kind] += trial.paths
    listed = "; ".join(
        f"{kind} in {', '.join(paths[:3])}" + (f" and {len(paths) - 3} more" if paths[3:] else "")
        for kind, paths in by_kind.items()
    )
    return (
        f"The outputs are blind to these layers, and match even if they return zeros: {listed}. "
        "They were not tested. If they only hide behind untrained weights, use `check --reseed`."
    )


@contextlib.contextmanager
def _hooked(layers: Sequence[nn.Module], hook: Any) -> Iterator[None]:
    with contextlib.ExitStack() as handles:
        for layer in layers:
            handles.enter_context(layer.register_forward_hook(hook))
        yield


def _zeros(layer: nn.Module, args: Any, outputs: Any) -> Any:
    return map_tensors(lambda one: torch.zeros_like(one) if is_inexact(one) else one, outputs)


def computing_layers(eager: Eager, call: Call) -> dict[str, nn.Module]:
    """The innermost modules that are called, without those that only pass their input on."""
    paths = {
        layer: path
        for path, layer in eager.module.named_modules()
        if path and not isinstance(layer, torch.jit.ScriptModule)
    }
    found: dict[str, nn.Module] = {}
    outer: set[str] = set()

    def note(layer: nn.Module, args: Any, outputs: Any) -> None:
        names = paths[layer].split(".")
        outer.update(".".join(names[:end]) for end in range(len(names)))
        given = [one._base if one._is_view() else one for one in tensors_in(args)]
        for output in filter(is_inexact, tensors_in(outputs)):
            source = output._base if output._is_view() else output
            in_place = getattr(layer, "inplace", False) and "Dropout" not in type(layer).__name__
            if in_place or not any(source is one for one in given):
                found[paths[layer]] = layer

    if paths:
        with eager.restoring(), _hooked(list(paths), note):
            eager.call(call)
    return {path: layer for path, layer in found.items() if path not in outer}


def _near_outputs(eager: Eager, calls: Sequence[Call]) -> list[Any] | None:
    outputs = []
    for call in calls:
        try:
            made = eager.call(call)
        except Exception:
            return None
        results, expected = made.results(), call.results()
        if len(results) != len(expected) or not all(map(_near, results, expected)):
            return None
        if not all(torch.equal(one, made.written[at]) for at, one in call.written.items()):
            return None
        outputs.append(made.expected)
    return outputs


def _near(result: torch.Tensor, expected: torch.Tensor) -> bool:
    if result.shape != expected.shape or result.is_complex():
        return result.shape == expected.shape
    got, want = (dense(one).double().nan_to_num(0, 0, 0) for one in (result, expected))
    return bool((got - want).norm() <= NOTICED * want.norm())
