"""Imported once by the fork server: each ONNX export parses the source of every translation.

Only what follows from a function's source is kept. Each export still builds its own table of
translations, so one that a model or a recipe registers is in it.
"""

import functools
from typing import Any

from onnxscript.values import TracedOnnxFunction
from torch.onnx._internal.exporter import _registration, _schemas

_traced: Any = TracedOnnxFunction
_traced.function_ir = property(functools.cache(_traced.function_ir.fget))
_schemas.op_signature_from_function = functools.cache(_schemas.op_signature_from_function)
_registration.ONNXRegistry.from_torchlib()
