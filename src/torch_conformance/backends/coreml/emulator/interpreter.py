"""Walking a MIL function: constants, control flow and state."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from coremltools.converters.mil.mil import Function, types

from torch_conformance.backends.coreml.emulator.kernels import Array
from torch_conformance.backends.coreml.emulator.operation import as_declared, evaluate
from torch_conformance.core.errors import CannotExecute, StageFailure, Unavailable
from torch_conformance.core.messages import describe

#: The value of each MIL variable. That of a state is its name.
Values: TypeAlias = dict[Any, Any]


class Emulator:
    """Only `const` ops give their values: what conversion inferred of any other is never read."""

    def __init__(self, function: Any, state: Mapping[str, Array]) -> None:
        self._function = function
        self._state = {
            name: as_declared(value, function.inputs[name]) for name, value in state.items()
        }

    def predict(self, inputs: dict[str, Array]) -> dict[str, Array]:
        values: Values = {
            var: var.name if var.name in self._state else as_declared(inputs[var.name], var)
            for var in self._function.inputs.values()
        }
        # Infinities and NaNs are results like any other, and are left to the comparison.
        # The type rules of convolution and pooling read the opset from the open function.
        with np.errstate(all="ignore"), Function({}, opset_version=self._function.opset_version):
            for op in self._function.operations:
                self._run(op, values)
                for var in self._last_used_by.get(op, ()):
                    values.pop(var, None)
        return {var.name: values[var] for var in self._function.outputs}

    @functools.cached_property
    def _last_used_by(self) -> dict[Any, list[Any]]:
        """What can be let go after each op, so that memory holds a layer and not the model."""
        last_user = {var: op for op in self._function.operations for var in _read_by(op)}
        done: dict[Any, list[Any]] = {}
        for var, op in last_user.items():
            if var not in self._function.outputs:
                done.setdefault(op, []).append(var)
        return done

    def _run(self, op: Any, values: Values) -> None:
        try:
            values.update(zip(op.outputs, self._results(op, values), strict=True))
        except (CannotExecute, StageFailure, Unavailable, MemoryError):
            raise
        except NotImplementedError as gap:
            raise CannotExecute(
                f"nothing was compared: op {op.op_type} cannot be evaluated: {describe(gap)}"
            ) from gap
        except Exception as error:
            # It says nothing about the model, so the cell neither fails nor counts as converted.
            raise Unavailable(
                f"torch-conformance's Core ML emulator broke at op {op.op_type} "
                f"({describe(error)}): check this model on a Mac, and report the bug"
            ) from error

    def _run_block(self, block: Any, values: Values, arguments: list[Any]) -> list[Any]:
        values.update(zip(block.inputs, arguments, strict=True))
        for op in block.operations:
            self._run(op, values)
        return [values[var] for var in block.outputs]

    def _results(self, op: Any, values: Values) -> list[Any]:
        if op.op_type == "const":
            (var,) = op.outputs
            return [var.val if types.is_str(var.sym_type) else as_declared(var.val, var)]
        operands: dict[str, Any] = {
            name: tuple(values[v] for v in var) if isinstance(var, tuple | list) else values[var]
            for name, var in op.inputs.items()
        }
        match op.op_type:
            case "cond":
                return self._run_block(op.blocks[0 if operands["pred"].item() else 1], values, [])
            case "while_loop":
                condition, body = op.blocks
                carried = list(operands["loop_vars"])
                while self._run_block(condition, values, carried)[0].item():
                    carried = self._run_block(body, values, carried)
                return carried
            case "read_state":
                return [self._state[operands["input"]]]
            case "coreml_update_state":
                self._state[operands["state"]] = operands["value"]
                return [operands["value"]]
        return evaluate(op, operands)


def _read_by(op: Any) -> Iterator[Any]:
    yield from op.get_flattened_inputs()
    for block in op.blocks:
        yield from block.outputs
        for nested in block.operations:
            yield from _read_by(nested)
