"""Runs a .pte file whose delegates are TOSA.

ExecuTorch's runtime has no such delegate, so this walks the file's instructions. Arm's reference
model executes the delegates, and PyTorch the ops that were left on the host.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.tensor import get_scalar_type
from flatbuffers.table import Table
from tosa_tools import tosa_reference_model

from torch_conformance.contracts.arrays import TensorModel


class TosaPteModel(TensorModel):
    """The file has no names, and returns the inputs that it writes to before its outputs."""

    outputs = None

    def __init__(
        self, path: Path, settings: Mapping[str, Any], tosa_of: Callable[[bytes], bytes] = bytes
    ) -> None:
        # They register the quantize and dequantize ops that an int8 file may need.
        import executorch.extension.pybindings.portable_lib
        import executorch.kernels.quantized  # noqa: F401

        self._file = deserialize_pte_binary(path.read_bytes())
        (self._plan,) = self._file.program.execution_plan
        blobs = self._file.program.backend_delegate_data
        self._tosa = [tosa_of(blobs[one.processed.index].data) for one in self._plan.delegates]
        self._declared = [value.val for value in self._plan.values]
        self._values = [self._initial(declared) for declared in self._declared]
        self.inputs = [""] * len(self._plan.inputs)

    def run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        for index, tensor in zip(self._plan.inputs, tensors, strict=True):
            self._values[index] = tensor.clone()
        instructions, position = self._plan.chains[0].instructions, 0
        while position < len(instructions):
            step, position = instructions[position].instr_args, position + 1
            if isinstance(step, schema.KernelCall):
                self._call_kernel(self._plan.operators[step.op_index], step.args)
            elif isinstance(step, schema.DelegateCall):
                self._call_delegate(self._tosa[step.delegate_index], step.args)
            elif isinstance(step, schema.MoveCall):
                self._values[step.move_to] = self._values[step.move_from]
            elif isinstance(step, schema.JumpFalseCall) and not self._values[step.cond_value_index]:
                position = step.destination_instruction
        outputs = (self._values[index] for index in self._plan.outputs)
        return [output.clone() for output in outputs if output is not None]

    def _initial(self, declared: Any) -> Any:
        if isinstance(declared, schema.Double):
            return float(declared.double_val)
        if not isinstance(declared, schema.Tensor):
            return next(iter(vars(declared).values()), None)
        if not declared.data_buffer_idx or 0 in declared.sizes:
            return torch.zeros(declared.sizes, dtype=get_scalar_type(declared.scalar_type))
        mutable = declared.allocation_info is not None
        buffers = self._file.mutable_data if mutable else self._file.program.constant_buffer
        return _from_memory(buffers[declared.data_buffer_idx].storage, declared)

    def _read(self, index: int) -> Any:
        lists = (schema.IntList, schema.TensorList, schema.OptionalTensorList)
        if isinstance(self._declared[index], lists):
            return [self._values[item] if item >= 0 else None for item in self._values[index]]
        return self._values[index]

    def _call_kernel(self, operator: Any, indices: Sequence[int]) -> None:
        """Calls the op's functional form: PyTorch lacks the `out` form of some."""
        namespace, _, name = operator.name.partition("::")
        op = getattr(getattr(torch.ops, namespace), name)
        parameters = getattr(op, operator.overload or "default")._schema.arguments
        args, kwargs, targets = [], {}, list[Any]()
        for parameter, index in zip(parameters, indices, strict=False):
            if parameter.is_out:
                listed = isinstance(self._declared[index], schema.TensorList)
                targets += self._values[index] if listed else [index]
            elif parameter.kwarg_only:
                kwargs[parameter.name] = self._read(index)
            else:
                args.append(self._read(index))
        targets = targets or [indices[-1]]
        returned = op(*args, **kwargs)
        results = returned if isinstance(returned, tuple | list) else [returned]
        for index, result in zip(targets, results, strict=True):
            # A result's type is that of its `out` tensor, which the functional form was not given.
            if isinstance(self._declared[index], schema.Tensor):
                result = result.to(get_scalar_type(self._declared[index].scalar_type))
            self._values[index] = result

    def _call_delegate(self, tosa: bytes, indices: Sequence[int]) -> None:
        """`indices` are those of its inputs and then of its outputs."""
        count, results = _counts(tosa)
        if len(indices) != count + results:
            raise RuntimeError(
                f"the .pte file passes {len(indices) - results} input(s) to a delegate whose TOSA "
                f"takes {count}: the Arm backend drops an input that it does not read"
            )
        inputs = [_to_memory(self._values[at], self._declared[at]) for at in indices[:count]]
        outputs, status = tosa_reference_model.run(tosa, inputs)
        if status != tosa_reference_model.GraphStatus.TOSA_VALID:
            raise RuntimeError(f"the TOSA reference model ended with {status.name}")
        for index, output in zip(indices[count:], outputs, strict=True):
            self._values[index] = _from_memory(output.tobytes(), self._declared[index])


Model = TosaPteModel


def _counts(tosa: bytes) -> tuple[int, int]:
    """Of `regions[0].blocks[0]`'s inputs and outputs. The numbers are their slots in tosa.fbs."""
    table = Table(tosa, int.from_bytes(tosa[:4], "little"))
    for slot in (6, 6):
        table = Table(tosa, table.Indirect(table.Vector(table.Offset(slot))))
    return table.VectorLen(table.Offset(10)), table.VectorLen(table.Offset(12))


def _to_memory(tensor: torch.Tensor, declared: Any) -> Any:
    ordered = tensor.permute(list(declared.dim_order)).contiguous()
    return (ordered.view(torch.uint16) if tensor.dtype == torch.bfloat16 else ordered).numpy()


def _from_memory(data: bytes, declared: Any) -> torch.Tensor:
    flat = torch.frombuffer(bytearray(data), dtype=torch.uint8)
    dtype, order = get_scalar_type(declared.scalar_type), list(declared.dim_order)
    sizes = [declared.sizes[axis] for axis in order]
    values = flat[: int(np.prod(sizes)) * dtype.itemsize].view(dtype)
    return values.reshape(sizes).permute(np.argsort(order).tolist())
