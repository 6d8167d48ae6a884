"""What coremltools' table of PyTorch ops holds now, with whatever recipes have added."""

from typing import Any

from coremltools.converters.mil.frontend.torch.torch_op_registry import _TORCH_OPS_REGISTRY
from coremltools.converters.mil.frontend.torch.utils import sanitize_op_kind


def translation_of(kind: str) -> Any:
    """The function for one of coremltools' own nodes, or None."""
    return _TORCH_OPS_REGISTRY.get_func(kind)


def translates(target: Any) -> bool:
    """Whether an ExportedProgram may call this. The test is stricter than `translation_of`."""
    name = target.name() if hasattr(target, "name") else target.__name__
    return sanitize_op_kind(name) in _TORCH_OPS_REGISTRY.name_to_func_mapping
