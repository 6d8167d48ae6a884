"""The recipes: a module whose `forward` replays what was recorded of the model's own."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import sympy
import torch
from torch import Tensor, nn

from torch_conformance.contracts.flattening import leaves, tensor_paths, tensors_in, with_tensors
from torch_conformance.contracts.joined_paths import Declared, attach
from torch_conformance.contracts.recipe import Refusal
from torch_conformance.recipes.forms.tools import nan_unless
from torch_conformance.recipes.internals import is_exporting
from torch_conformance.recipes.python_code.flow import paths
from torch_conformance.recipes.python_code.flow.numbers import follows_data
from torch_conformance.recipes.python_code.flow.program import (
    Branch,
    CannotFollow,
    Loop,
    Var,
    all_items,
    read_by,
)
from torch_conformance.recipes.python_code.flow.replay import cut, replay
from torch_conformance.recipes.python_code.flow.scope import Scope, shape_of

CHECK = "flow_check"
#: How many of the reasons for a refusal its message lists.
_REASONS = 4


def dynamic_flow(module: nn.Module) -> None:
    """Join the model's paths by `torch.cond` and loops, and let sizes follow the data.

    Call the module once with real tensors before you export it.
    """
    _Flow(module, is_dynamic=True)


def static_flow(module: nn.Module) -> None:
    """Run all of the model's paths, and pad each size that follows the data to a bound.

    Call the module once with real tensors before you export it.
    """
    _Flow(module, is_dynamic=False)


class _Flow:
    def __init__(self, module: nn.Module, *, is_dynamic: bool) -> None:
        self._module, self._forward, self._is_dynamic = module, module.forward, is_dynamic
        self._declared = Declared()
        self._programs: dict[str, tuple[paths.Program, dict[sympy.Symbol, int]]] = {}
        self._restore_own = getattr(module, "restore_outputs", lambda outputs: outputs)
        #: For the outputs of the last call.
        self._restore: Callable[[Any], Any] = lambda outputs: outputs
        self._checks = dict(getattr(module, "output_checks", {}))

        @functools.wraps(self._forward)
        def forward(*args: Any, **kwargs: Any) -> Any:
            try:
                return self._call((args, kwargs))
            except CannotFollow as reason:
                raise ValueError(str(reason)) from reason.__cause__

        self.keeps_sizes = is_dynamic and not hasattr(module, "restore_outputs")
        attach(self, module)
        vars(module).update(
            forward=forward,
            output_checks=MappingProxyType(self._checks),
            restore_outputs=lambda outputs: self._restore_own(self._restore(outputs)),
        )

    def turning_sizes(self) -> list[dict[str, int]]:
        return [one for program, _ in self._programs.values() for one in program.turning_sizes()]

    def declare(self, inputs: Declared) -> None:
        self._declared = inputs

    def _program_for(self, call: Any) -> tuple[paths.Program, dict[sympy.Symbol, int]]:
        inputs = tensors_in(call)
        shapes = [paths.declared_shape(self._declared, *one) for one in enumerate(inputs)]
        kinds = [(path, x.dtype if isinstance(x, Tensor) else x) for path, x in leaves(call)]
        if (key := repr([shapes, kinds])) not in self._programs:
            if is_exporting():
                raise ValueError("call the module once with real tensors of these shapes first")
            program = paths.record(self._module, self._forward, call, self._declared)
            self._programs[key] = (program, {})
            if self._is_dynamic and any(isinstance(one, Loop) for one in all_items(program.steps)):
                # Or an exporter would try to work out the loop's gradient, and fail.
                self._module.requires_grad_(False)
        return self._programs[key]

    def sides_taken(self, inputs: Sequence[Tensor]) -> dict[Hashable, tuple[str, bool]]:
        """For the call that was recorded first, with these tensors in it."""
        program, bounds = next(iter(self._programs.values()))
        if not any(isinstance(one, Branch) for one in program.steps):
            return {}
        try:
            with torch.no_grad():
                s = self._replayed(program, bounds, inputs)[0]
        except (RuntimeError, IndexError):
            return {}
        return {
            (at, answer): (
                f"the {'true' if answer else 'false'} side of {branch.place}",
                bool(taken) and (s.valid is None or bool(s.valid)),
            )
            for at, ((branch, answer), taken) in enumerate(s.sides.items())
        }

    def _call(self, call: Any) -> Any:
        program, bounds = self._program_for(call)
        s, outside = self._replayed(program, bounds, tensors_in(call))
        results = program.results.values
        for key, var in results.items():
            if isinstance(key, str):
                outside[key].copy_(s.get(var))
        own = [var for key, var in results.items() if isinstance(key, int)]
        return self._outputs(s, program.results.outputs, own)

    def _replayed(
        self, program: paths.Program, bounds: dict[sympy.Symbol, int], inputs: Sequence[Tensor]
    ) -> tuple[Scope, dict[str, Tensor]]:
        """With the inputs and the module's tensors by name, to which nothing is written yet."""
        results = program.results.values
        device = inputs[0].device if inputs else torch.device("cpu")
        s = Scope(
            self._is_dynamic, device, dict(program.survey.ends), bounds, program.survey.precise
        )
        for at, tensor in enumerate(inputs):
            declared = paths.declared_shape(self._declared, at, tensor)
            for symbol, size in zip(declared, shape_of(tensor), strict=True):
                if not isinstance(symbol, int) and s.sizes.setdefault(symbol, size) is not size:
                    torch._check(s.sizes[symbol] == size)
        outside, needed = {}, read_by(program.steps, list(results.values()))
        for name, (var, source) in program.survey.sources.items():
            if isinstance(source, Tensor):
                if name in needed:
                    s.set(var, source.clone())
            else:
                outside[name] = inputs[source] if isinstance(source, int) else getattr(*source)
                s.set(var, outside[name].clone() if name in results else outside[name])
        replay(s, program.steps)
        return s, outside

    def _outputs(self, s: Scope, structure: Any, own: Sequence[Var]) -> Any:
        tensors = [cut(s, var) if self._is_dynamic else s.padded_with(var, 0) for var in own]
        sizes = [size for var in own for size in var.shape if follows_data(size)]
        sizes = [] if self._is_dynamic else list(dict.fromkeys(sizes))
        if s.valid is None and not sizes:
            return with_tensors(structure, tensors)
        names = _names(structure)
        counts = {size: _count_name(names, own, size, alone=len(sizes) == 1) for size in sizes}
        more = {name: s.number(size).reshape(1) for size, name in counts.items()}
        reasons = [*list(s.reasons)[:_REASONS], *["and so on"][: len(s.reasons) > _REASONS]]
        refusal = f"the file has no answer for these inputs: {', or '.join(reasons)}"
        if s.valid is not None:
            # For a caller who does not look at the check.
            valid = s.valid.float()
            tensors = [nan_unless(valid, one) for one in tensors]
            more = {name: torch.where(s.valid, one, -1) for name, one in more.items()}
            more[CHECK] = valid.reshape(1) - 1

        def restore(outputs: Mapping[str, Tensor]) -> Any:
            if CHECK in outputs and (outputs[CHECK] < 0).any():
                raise Refusal(refusal)
            restored = []
            for name, var in zip(names, own, strict=True):
                ends = [
                    int(outputs[counts[size]]) if size in counts else None for size in var.shape
                ]
                restored.append(outputs[name][tuple(map(slice, ends))] if counts else outputs[name])
            return with_tensors(structure, restored)

        if not is_exporting():
            self._restore = restore
            self._checks.update({CHECK: refusal} if CHECK in more else {})
        return dict(zip(names, tensors, strict=True)) | more


def _names(outputs: Any) -> list[str]:
    """As `ship` would name them."""
    while type(outputs) in (list, tuple) and len(outputs) == 1:
        outputs = outputs[0]
    fields = getattr(outputs, "_fields", None)
    outputs = dict(zip(fields, outputs, strict=True)) if fields else outputs
    found = (path or ("output",) for path in tensor_paths(outputs))
    return [
        ".".join(map(str, (f"output_{first}" if isinstance(first, int) else first, *rest)))
        for first, *rest in found
    ]


def _count_name(names: Sequence[str], own: Sequence[Var], size: Any, *, alone: bool) -> str:
    at, dim = next((at, var.shape.index(size)) for at, var in enumerate(own) if size in var.shape)
    name = "count" if alone else f"{names[at]}_count" + (f"_{dim}" if dim else "")
    while name in names:
        name = f"real_{name}"
    return name
