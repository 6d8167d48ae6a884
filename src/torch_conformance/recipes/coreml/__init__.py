"""The recipes for Core ML. docs/coreml.md lists them."""

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core import kinds

_CORE_ML = ("coreml", "coreml-nn")

RECIPES = (
    Recipe(
        "coreml-decompose",
        Point.PROGRAM,
        f"{__package__}.decomposition:decompose_untranslated",
        "Applies PyTorch's decomposition to each op for which coremltools has no translation.",
        removes=(kinds.NO_TRANSLATION, "*Unsupported fx node*"),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-new-ones",
        Point.OPTIONS,
        f"{__package__}.translations:translate_new_ones",
        "Translates new_ones, with which transformers starts an attention mask.",
        removes=("aten.new_ones",),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-mask-operators",
        Point.OPTIONS,
        f"{__package__}.translations:translate_mask_operators",
        "Translates &, | and ^ on boolean tensors.",
        removes=("aten.__and__", "aten.__or__", "aten.__xor__", "aten.bitwise_*or"),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-alpha",
        Point.OPTIONS,
        f"{__package__}.translations:translate_alpha",
        "Applies the alpha of add, sub and rsub, which coremltools drops or refuses.",
        removes=("aten.add", "aten.sub", "aten.rsub", "*does not support scale factor*"),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-integer-clamp",
        Point.OPTIONS,
        f"{__package__}.translations:translate_integer_clamp",
        "Keeps integers clamped on one side integers, where coremltools makes them floats.",
        removes=("aten.clamp", "aten.clip"),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-integers",
        Point.OPTIONS,
        f"{__package__}.translations:keep_integers",
        "Casts back to integers each result that coremltools has made a float of.",
        # A concatenation or a lookup says the like of dynamic sizes, which need another recipe.
        removes=("*of the stack op*should share the same data type*",),
        assumption="every integer is below 2**24, and so exact as a float",
        proof="torch_conformance.recipes.proofs.assumptions:program_fits_float32",
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-narrow",
        Point.OPTIONS,
        f"{__package__}.translations:translate_narrow",
        "Translates narrow for a negative start and for sizes that only the run knows.",
        removes=("aten.narrow",),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-reciprocal",
        Point.OPTIONS,
        f"{__package__}.translations:translate_reciprocal",
        "Computes 1 / x as a division, where coremltools computes 1 / (x + 0.0001).",
        removes=("aten.reciprocal",),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-recurrent",
        Point.OPTIONS,
        f"{__package__}.translations:translate_recurrent_layers",
        "Translates an exported LSTM, GRU or RNN to Core ML's own, which takes any length.",
        removes=(kinds.NO_TRANSLATION,),
        needs=("aten.lstm", "aten.gru", "aten.rnn_tanh", "aten.rnn_relu"),
        backends=_CORE_ML,
    ),
    Recipe(
        "coreml-dynamic-sizes",
        Point.OPTIONS,
        f"{__package__}.sizes:translate_dynamic_sizes",
        "Translates the arithmetic on dynamic sizes, and the ops that coremltools wants constant "
        "sizes for.",
        removes=("*",),
        needs=(kinds.DYNAMIC_SIZES,),
        backends=_CORE_ML,
    ),
)
