"""Evaluating one MIL op on arrays."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from coremltools.converters.mil.mil import types
from coremltools.converters.mil.mil.types.symbolic import any_symbolic, is_symbolic

from torch_conformance.backends.coreml.emulator import (  # noqa: F401 (they fill KERNELS)
    elementwise,
    images,
    indexing,
    recurrent,
    windows,
)
from torch_conformance.backends.coreml.emulator.kernels import KERNELS, Array, InvalidOperands
from torch_conformance.core.errors import StageFailure


class OperandsRefused(StageFailure):
    """The program is at fault: by its own definition, `op` cannot take what it was given."""

    def __init__(self, op: Any, reason: str) -> None:
        super().__init__(f"MIL op {op.op_type} cannot take its operands: {reason}")
        self.op = op


class _Known:
    """Stands for a MIL variable whose value and shape are known, in coremltools' inference."""

    name = "operand"
    op = None

    def __init__(self, value: Array | str) -> None:
        array = np.asarray(value)
        # Inference writes to the bounds of a slice.
        array = array.copy() if array.ndim == 1 else array
        self.val = self.sym_val = value if isinstance(value, str) else array[()]
        self.shape, self.rank = array.shape, array.ndim
        self.dtype = types.numpy_type_to_builtin_type(array.dtype)

    @property
    def sym_type(self) -> Any:
        return types.tensor(self.dtype, self.shape) if self.shape else self.dtype


def _each(function: Callable[[Any], Any], operands: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(map(function, value)) if isinstance(value, tuple) else function(value)
        for name, value in operands.items()
    }


def _widened(value: Any) -> Any:
    # Hardware rounds an op's result to float16, not each of its partial sums.
    half = isinstance(value, np.ndarray) and value.dtype == np.float16
    return value.astype(np.float32) if half else value


def _bound(op: Any, operands: Mapping[str, Any]) -> Any:
    """A copy of `op` that sees only these operands, and nothing that conversion inferred."""
    known = _each(_Known, operands)
    bound = copy.copy(op)
    bound._input_vars = {**op._input_vars, **known}
    vars(bound).update(known)
    return bound


def as_declared(value: Any, var: Any) -> Array:
    """`value` with the type that the program gives `var`. Read-only, as ops share it."""
    array = np.asarray(value).astype(types.nptype_from_builtin(var.dtype), copy=False).view()
    if array.size == 1 and all(size == 1 for size in var.shape):
        array = array.reshape(var.shape)  # Value inference mixes up scalars and vectors of one.
    array.flags.writeable = False
    return array


def evaluate(op: Any, operands: Mapping[str, Any]) -> list[Array]:
    """`OperandsRefused` is the fault of the program; any other error is the emulator's."""
    operands = _each(_widened, operands)
    # Conversion could not check sizes that it did not know, and NumPy takes more than MIL does.
    if is_dynamic := any(map(_is_dynamic, op.get_flattened_inputs())):
        _check_types(op, operands)
    try:
        results = _compute(op, operands)
        outputs = [as_declared(value, var) for value, var in zip(results, op.outputs, strict=True)]
    except InvalidOperands as error:
        if _has_empty(operands):
            raise
        raise OperandsRefused(op, str(error)) from error
    except ValueError:
        _check_types(op, operands)
        raise
    for array, var in zip(outputs, op.outputs, strict=True):
        if array.ndim != var.rank or any(
            not is_symbolic(declared) and declared != size
            for declared, size in zip(var.shape, array.shape, strict=True)
        ):
            problem = f"its shape is declared {list(var.shape)}, not {list(array.shape)}"
            if is_dynamic and op.op_type not in KERNELS:
                # coremltools has computed both, so the program contradicts itself.
                raise OperandsRefused(op, problem)
            raise ValueError(problem)
    return outputs


def _compute(op: Any, operands: Mapping[str, Any]) -> tuple[Any, ...]:
    if op.op_type in KERNELS:
        results = KERNELS[op.op_type](**operands)
    elif hasattr(op, "materialized_val_inference"):
        results = _bound(op, operands).materialized_val_inference()
    else:
        results = _bound(op, operands).value_inference()
    if results is None:
        raise NotImplementedError("value inference gives no value for these operands")
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def _is_dynamic(var: Any) -> bool:
    return bool(types.is_tensor(var.sym_type) and any_symbolic(var.shape))


def _has_empty(operands: Mapping[str, Any]) -> bool:
    """What Core ML does with an empty tensor is not documented, so none is ever refused."""
    return any(isinstance(value, np.ndarray) and value.size == 0 for value in operands.values())


def _check_types(op: Any, operands: Mapping[str, Any]) -> None:
    if _has_empty(operands):
        return
    try:
        _bound(op, operands).type_inference()
    except (ValueError, AssertionError) as refusal:
        raise OperandsRefused(op, str(refusal) or "their shapes do not agree") from refusal
    except (AttributeError, TypeError):
        return  # It wants more of a variable than `_Known` has.
