"""The stages of a torch-mlir backend in the fewest lines, for a bug report."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy
from iree import compiler, runtime
from torch import double
from torch_mlir import fx


def on_iree(exported: Any, inputs: Any, dialect: str = "") -> Any:
    text = str(fx.export_and_import(exported, output_type=dialect))
    flags = ["--iree-llvmcpu-target-cpu=host"]
    compiled = compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=flags)
    main = runtime.load_vm_flatbuffer(compiled, driver="local-sync").main
    many = len(exported.graph_signature.user_outputs) > 1
    results = main if many else lambda *x: [main(*x)]
    # IREE takes float32 in place of float64.
    return lambda a: map(numpy.array, results(*(x.float() if x.dtype == double else x for x in a)))


def on_reference_model(exported: Any, inputs: Any) -> Any:
    module = fx.export_and_import(exported, output_type="tosa")
    # The tools disagree on TOSA's custom syntax.
    Path("model.mlir").write_text(module.operation.get_asm(print_generic_op_form=True))
    subprocess.run(["tosa-translate", "--serialize", "model.mlir", "-o", "model.tosa"], check=True)
    ins = [f"TosaInput_{n}" for n in range(len(inputs))]
    outs = [f"TosaOutput_{n}" for n in range(len(exported.graph_signature.user_outputs))]
    files = {"ifm_file": [f"{n}.npy" for n in ins], "ofm_file": [f"{n}.npy" for n in outs]}
    test = {"tosa_file": "model.tosa", "ifm_name": ins, "ofm_name": outs, **files}
    Path("desc.json").write_text(json.dumps(test))

    def run(tensors: Any) -> Any:
        for name, tensor in zip(ins, tensors, strict=True):
            numpy.save(name, tensor.numpy())
        subprocess.run(["tosa_reference_model", "--test_desc=desc.json"], check=True)
        return map(numpy.load, files["ofm_file"])

    return run
