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
    _narrow(module, "tosa-narrow-f64-to-f32{aggressive-rewrite}")


def tosa_int32(module: ir.Module) -> None:
    """Narrow int64 to int32 throughout. The caller then passes and receives int32."""
    _narrow(module, "tosa-narrow-i64-to-i32{aggressive-rewrite convert-function-boundaries}")


def _narrow(module: ir.Module, narrowing_pass: str) -> None:
    # The narrowing passes know only TOSA's own constants.
    tosa_constants(module)
    # Casts between the wide and the narrow type become identities, which TOSA does not allow.
    _run_on_functions(module, f"{narrowing_pass},canonicalize")


def tosa_integer_powers(module: ir.Module) -> None:
    """Multiply where the exponent is a whole number: TOSA's POW rules out a negative base."""
    powers = []

    def collect(op: ir.Operation) -> ir.WalkResult:
        if op.name == "tosa.pow":
            powers.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(collect)
    for power in powers:
        base, exponent = power.operands[0], _uniform_value(power.operands[1])
        if exponent is not None and exponent.is_integer() and base.type == power.result.type:
            with module.context, power.location, ir.InsertionPoint(power):
                power.result.replace_all_uses_with(_multiply_out(base, int(exponent)))
            power.erase()
    # Drops the exponents.
    _run_on_functions(module, "cse")


def _uniform_value(tensor: ir.Value) -> float | None:
    """The number that fills a constant tensor. None for any other tensor."""
    if not isinstance(tensor, ir.OpResult):
        return None
    maker = tensor.owner.operation
    if maker.name == "tosa.reshape":
        return _uniform_value(maker.operands[0])
    if maker.name not in ("tosa.const", "arith.constant"):
        return None
    values = maker.attributes["values" if maker.name == "tosa.const" else "value"]
    if isinstance(values, ir.DenseElementsAttr) and values.is_splat:
        return float(values.get_splat_value().value)
    return None


def _multiply_out(base: ir.Value, exponent: int) -> ir.Value:
    if exponent < 0:
        positive = _multiply_out(base, -exponent)
        return ir.Operation.create("tosa.reciprocal", [base.type], [positive]).result
    if exponent == 0:
        one = ir.FloatAttr.get(base.type.element_type, 1.0)
        return _constant(ir.DenseElementsAttr.get_splat(base.type, one))
    if exponent == 1:
        return base
    square = _multiply_out(_multiply(base, base), exponent // 2)
    return _multiply(square, base) if exponent % 2 else square


def _multiply(left: ir.Value, right: ir.Value) -> ir.Value:
    shift = _constant(ir.Attribute.parse("dense<0> : tensor<1xi8>"))
    return ir.Operation.create("tosa.mul", [left.type], [left, right, shift]).result


def _constant(values: ir.Attribute) -> ir.Value:
    return ir.Operation.create("tosa.const", [values.type], attributes={"values": values}).result
