"""Python that runs beside a module's own code, and that an exporter cannot keep."""

import contextlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import nn
from torch.autograd.function import Function, FunctionCtx
from torch.nn.utils import parametrize, prune
from torch.nn.utils.spectral_norm import SpectralNorm, remove_spectral_norm
from torch.nn.utils.weight_norm import WeightNorm, remove_weight_norm

from torch_conformance.recipes.internals import is_setup_context_defined
from torch_conformance.recipes.python_code.known_values import around_forward


def plain_weights(module: nn.Module) -> None:
    """Store each weight that a hook or a parametrization computes as an ordinary parameter."""
    for part in list(module.modules()):
        for hook in list(part._forward_pre_hooks.values()):
            if isinstance(hook, WeightNorm):
                remove_weight_norm(part, hook.name)
            elif isinstance(hook, SpectralNorm):
                remove_spectral_norm(part, hook.name)
            elif isinstance(hook, prune.BasePruningMethod):
                prune.remove(part, hook._tensor_name)
        for name in list(getattr(part, "parametrizations", ())):
            parametrize.remove_parametrizations(part, name)


def skip_idle_casts(module: nn.Module) -> None:
    """Leave out each `layer.to(...)` in a forward that changes no tensor's type or device."""
    apply = nn.Module._apply

    def unless_idle(part: nn.Module, convert: Any, recurse: bool = True) -> Any:
        pairs = ((one, convert(one)) for one in (*part.parameters(), *part.buffers()))
        is_idle = all((old.dtype, old.device) == (new.dtype, new.device) for old, new in pairs)
        return part if is_idle else apply(part, convert, recurse)  # type: ignore[no-untyped-call]

    around_forward(module, lambda: mock.patch.object(nn.Module, "_apply", unless_idle))


def masks_as_given(module: nn.Module) -> None:
    """Keep torch.nn's transformers from reading a mask to see whether it is the causal one."""

    def only_if_said(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
        return is_causal is True

    layers = nn.modules.transformer
    stacks = (layers.TransformerEncoder, layers.TransformerDecoder)
    if not any(isinstance(part, stacks) for part in module.modules()):
        raise ValueError("the model has no nn.TransformerEncoder or nn.TransformerDecoder")
    around_forward(
        module, lambda: mock.patch.object(layers, "_detect_is_causal_mask", only_if_said)
    )


def _forward_alone(function: Any, *args: Any, **kwargs: Any) -> Any:
    context: Any = FunctionCtx()
    context.needs_input_grad = (False,) * len(args)
    given = args if is_setup_context_defined(function.setup_context) else (context, *args)
    with torch.no_grad():
        return function.forward(*given, **kwargs)


def _aliases(module: nn.Module) -> Iterator[tuple[Any, str, Any]]:
    """Where the module's code holds a `Function.apply` under a name of its own."""
    kinds = {kind for part in module.modules() for kind in type(part).__mro__}
    files = {sys.modules[kind.__module__] for kind in kinds if kind.__module__ in sys.modules}
    for holder in (*module.modules(), *kinds, *files):
        for name, value in vars(holder).items():
            owner = (
                value.__self__ if inspect.isroutine(value) and hasattr(value, "__self__") else None
            )
            if (
                isinstance(owner, type)
                and issubclass(owner, Function)
                and value.__name__ == "apply"
            ):
                yield holder, name, owner


def inline_functions(module: nn.Module) -> None:
    """Call the `forward` of each `torch.autograd.Function` directly, so a tracer sees its ops."""
    aliases = list(_aliases(module))

    @contextlib.contextmanager
    def inlined() -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(Function, "apply", classmethod(_forward_alone)))
            for holder, name, owner in aliases:
                stack.enter_context(mock.patch.object(holder, name, owner.apply))
            yield

    around_forward(module, inlined)
