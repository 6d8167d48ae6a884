"""The baseline: each cell's export, convert, compile and run calls, with the bare tools.

python benchmarks/plain_loop.py FILE.py:FUNCTION/BACKEND...
"""

import importlib
import io
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "models"))
OUTPUT_TYPES = {"linalg": "linalg-on-tensors", "stablehlo": "stablehlo"}


def on_onnxruntime(case):
    import torch

    first = case.inputs[0]
    program = torch.onnx.export(case.module.eval(), first.args, kwargs=first.kwargs, verbose=False)
    for inputs in case.inputs:
        program(*inputs.args, **inputs.kwargs)


def on_iree(case, backend):
    from iree import compiler, runtime
    from torch_mlir import fx

    module = fx.export_and_import(
        case.module.eval(), *case.inputs[0].args, output_type=OUTPUT_TYPES[backend]
    )
    module.operation.write_bytecode(bytecode := io.BytesIO())
    compiled = compiler.compile_str(
        bytecode.getvalue(),
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=host"],
    )
    config = runtime.Config("local-task")
    loaded = runtime.VmModule.copy_buffer(config.vm_instance, compiled)
    function = runtime.load_vm_module(loaded, config)["main"]
    for inputs in case.inputs:
        function(*(tensor.numpy() for tensor in inputs.args))


if __name__ == "__main__":
    for cell in sys.argv[1:]:
        model, backend = cell.split("/")
        module, function = model.split(".py:")
        case = getattr(importlib.import_module(module), function)()
        if backend == "onnxruntime":
            on_onnxruntime(case)
        else:
            on_iree(case, backend)
