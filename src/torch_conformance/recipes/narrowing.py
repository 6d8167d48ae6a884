"""The recipes that bring a narrow type nearer to the float32 model. docs/quantization.md."""

from dataclasses import replace
from typing import Any

from torch_conformance.contracts.narrowing import LayerRecipe, Narrowing
from torch_conformance.contracts.recipe import Point, Recipe


def turn_on(plan: Narrowing, form: str) -> Narrowing:
    changed: dict[str, Any] = {form.replace("-", "_"): True}
    return replace(plan, **changed)


def keep_float(plan: Narrowing, layer: str) -> Narrowing:
    return replace(plan, float_layers=plan.float_layers | {layer})


def _form(name: str, summary: str, cost: str, *backends: str) -> Recipe:
    return Recipe(
        name,
        Point.NARROWING,
        f"{__name__}:turn_on",
        summary,
        backends=backends,
        assumption="",
        cost=cost,
        arguments=(name,),
    )


RECIPES = (
    _form(
        "float-outputs",
        "Leaves in float32 what follows the last layers with weights, so outputs share no scale.",
        "those ops run in float32, and so not on an integer NPU",
    ),
    _form(
        "int8-dynamic",
        "Quantizes the inputs of matrix products as the model runs, which needs no calibration.",
        "all other ops run in float32",
        "onnxruntime",
        "executorch",
    ),
    _form(
        "nncf",
        "Quantizes with NNCF, which corrects biases and rounds fewer activations.",
        "",
        "onnxruntime",
    ),
    _form(
        "int8-tables",
        "Among 4-bit weights, gives 8 bits to embedding tables and to the heads tied to them.",
        "those tables take twice the bytes",
        "onnxruntime",
    ),
    _form(
        "mixed-precision",
        "Exports in float32 and narrows op by op: norms, sums, powers and attention stay float32.",
        "inputs and outputs are float32 too",
    ),
    LayerRecipe(
        "keep-float",
        Point.NARROWING,
        f"{__name__}:keep_float",
        "Leaves the layer {layer} in float32.",
        assumption="",
        cost="that layer's float32 size and speed, and on an NPU its delegation",
    ),
)
