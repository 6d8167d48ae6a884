"""The recipes for torch-mlir. docs/recipes.md lists them."""

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core import kinds

RECIPES = (
    Recipe(
        "flatten-dynamic-views",
        Point.PROGRAM,
        f"{__package__}.views:flatten_dynamic_views",
        "Merges dynamic dimensions by way of a flat tensor, since torch-mlir takes one to be 1.",
        backends=("linalg",),
    ),
    Recipe(
        "tosa-float32",
        Point.IR,
        f"{__package__}.tosa:tosa_float32",
        "Computes in float32 what torch-mlir widens to float64, a type that TOSA lacks.",
        removes=("*f64*",),
        includes=("tosa-constants",),
        assumption="the model itself does not compute in float64",
        proof=f"{__package__}.proofs.assumptions:no_float64_arithmetic",
        backends=("tosa",),
    ),
    Recipe(
        "tosa-int32",
        Point.IR,
        f"{__package__}.tosa:tosa_int32",
        "Narrows int64 to int32, inputs and outputs too, since TOSA 1.0 has no int64.",
        removes=("*i64*", "*int64*"),
        includes=("tosa-constants",),
        assumption="every integer fits int32",
        proof=f"{__package__}.proofs.assumptions:program_fits_int32",
        backends=("tosa",),
    ),
    Recipe(
        "tosa-constants",
        Point.IR,
        f"{__package__}.tosa:tosa_constants",
        "Turns a stray arith.constant into tosa.const, since a TOSA file holds no other dialect.",
        removes=(
            "*unsupported tosa operator arith.constant*",
            "*dialect 'arith' is unknown*",
        ),
        backends=("tosa",),
    ),
    Recipe(
        "tosa-integer-powers",
        Point.IR,
        f"{__package__}.tosa:tosa_integer_powers",
        "Multiplies out whole-number powers, since TOSA leaves POW of a negative base undefined.",
        removes=("aten.pow*", "*OpPow: x is less than 0*"),
        backends=("tosa",),
    ),
    Recipe(
        "tosa-bfloat16",
        Point.OPTIONS,
        f"{__package__}.mlir_options:tosa_bfloat16",
        "Adds the bf16 extension to the TOSA target, whose profiles have no bfloat16.",
        removes=("*requires any of [[]bf16]*",),
        backends=("tosa",),
    ),
    Recipe(
        "stablehlo-inline-masks",
        Point.OPTIONS,
        f"{__package__}.mlir_options:inline_masks",
        "Writes constant masks and bytes into the module, since IREE refuses them as resources.",
        removes=("*'arith.constant' op failed to verify that all of {value, result}*",),
        backends=("stablehlo",),
    ),
    Recipe(
        "iree-outline-constants",
        Point.OPTIONS,
        f"{__package__}.mlir_options:iree_outline_constants",
        "Keeps small weights out of IREE's kernels, where bfloat16 ones do not compile.",
        removes=("*'arith.constant' op failed to verify that all of {value, result}*",),
        backends=("linalg", "stablehlo"),
    ),
    Recipe(
        "linalg-dynamic-sizes",
        Point.OPTIONS,
        f"{__package__}.mlir_options:mend_dynamic_sizes",
        "Merges dynamic dimensions by way of a flat tensor, since torch-mlir takes one to be 1, "
        "and gives its importer the arithmetic on sizes in a form that it knows.",
        removes=(kinds.WRONG_LOWERING, "*"),
        needs=(kinds.DYNAMIC_SIZES,),
        includes=("flatten-dynamic-views",),
        backends=("linalg",),
    ),
)
