"""Recipes that turn what torch-mlir lowers into TOSA that the specification allows.

Each changes in place the module that `export_and_import(..., output_type="tosa")` returns.
"""

from torch_mlir import ir

from torch_conformance.backends.mlir.lowering import run_passes


def _run_on_functions(module: ir.Module, passes: str) -> None:
    run_passes(module, f"builtin.module(func.func({passes}))")


def tosa_constants(module: ir.Module) -> None:
    """Turn each `arith.constant` into a `tosa.const`: a TOSA file holds no other dialect."""
    _run_on_functions(module, "tosa-arith-const-to-tosa-const")


def tosa_float32(module: ir.Module) -> None:
    """Compute in float32 what the lowering widened to float64. The signature stays as it is."""
    _run_on_functions(module, "tosa-narrow-f64-to-f32{aggressive-rewrite},canonicalize")


def tosa_int32(module: ir.Module) -> None:
    """Narrow int64 to int32 throughout. The caller then passes and receives int32."""
    _run_on_functions(
        module,
        "tosa-narrow-i64-to-i32{aggressive-rewrite convert-function-boundaries},canonicalize",
    )
