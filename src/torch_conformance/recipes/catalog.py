"""The recipes that ship with the package. docs/recipes.md describes them."""

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core import kinds
from torch_conformance.recipes import (
    coreml,
    executorch,
    libtorch,
    mlir_catalog,
    narrowing,
    openvino,
    rcnn,
)
from torch_conformance.recipes.forms.catalog import REWRITES

_FOLLOWS_DATA = (kinds.BRANCH, kinds.SIZE, kinds.NUMBER, "*data-dependent expression*")
_NEEDS_ALL_PATHS = (
    *(*_FOLLOWS_DATA, kinds.BAKED_IN, kinds.FIXED_SIZE, "*DataDependentOutput*"),
    *("aten.nonzero*", "aten.masked_select", "aten.*unique*", "aten.bincount", "*.nms"),
    *("aten.item", "aten._local_scalar_dense"),
)
_TORCH_MLIR = ("tosa", "linalg", "stablehlo")

RECIPES = (
    *coreml.RECIPES,
    *executorch.RECIPES,
    Recipe(
        "persistent-buffers",
        Point.MODULE,
        f"{__package__}.buffers:persistent_buffers",
        "Puts every buffer in the state dict, the only place where torch-mlir's importer looks.",
        removes=("*Could not find state mapping for buffer*",),
        backends=_TORCH_MLIR,
    ),
    Recipe(
        "reshape-views",
        Point.PROGRAM,
        f"{__package__}.views:reshape_views",
        "Turns view into reshape, since decomposing attention changes the strides a view needs.",
        removes=("aten.view", "*Cannot view a tensor with shape*"),
    ),
    Recipe(
        "drop-none-outputs",
        Point.PROGRAM,
        f"{__package__}.outputs:drop_none_outputs",
        "Removes the outputs that are None, for which converters have no type.",
        removes=("*failed to legalize operation 'func.func'*", "*Torch var not found*"),
        backends=(*_TORCH_MLIR, "coreml", "coreml-nn"),
    ),
    Recipe(
        "explicit-state",
        Point.MODULE,
        f"{__package__}.state:explicit_state",
        "Makes each buffer that the model changes a last input and output, and returns each input "
        "that it writes to. The caller passes each call's new state to the next.",
        removes=(kinds.LOST_STATE, kinds.LOST_WRITE, kinds.REFUSED_WRITE),
        cost="a copy of the state in each call",
    ),
    Recipe(
        "padded-sequences",
        Point.MODULE,
        f"{__package__}.python_code.packing:padded_sequences",
        "Keeps packed sequences padded, and runs recurrent layers step by step with a mask.",
        removes=("aten._pack_padded_sequence", "*zeros(): argument 'size'*"),
        assumption="the longest sequence fills its tensor, or pad_packed_sequence has total_length",
        checks_assumption=True,
        cost="the steps over the padding are computed too",
    ),
    Recipe(
        "constants-as-numbers",
        Point.MODULE,
        f"{__package__}.python_code.known_values:constants_as_numbers",
        "Gives Python the real value where it reads a weight or a constant buffer as a number.",
        removes=(
            *_FOLLOWS_DATA,
            "*unpack the object*got*Tensor*",
            "aten.item",
            "aten._local_scalar_dense",
        ),
        needs=(kinds.READS_CONSTANT,),
        assumption="the model never changes those weights and buffers",
        checks_assumption=True,
    ),
    Recipe(
        "plain-weights",
        Point.MODULE,
        f"{__package__}.python_code.hooks:plain_weights",
        "Stores the weights that weight norm, spectral norm, pruning or a parametrization compute.",
        removes=("*WeightNorm*", "*SpectralNorm*", "*weight_norm*", "*assigned during export*"),
    ),
    Recipe(
        "inline-functions",
        Point.MODULE,
        f"{__package__}.python_code.hooks:inline_functions",
        "Calls the forward of each torch.autograd.Function directly, so a tracer sees its ops.",
        removes=("*Python function call*", "*PythonOp*", "*Python operator*"),
    ),
    Recipe(
        "skip-idle-casts",
        Point.MODULE,
        f"{__package__}.python_code.hooks:skip_idle_casts",
        "Leaves out each layer.to(...) in a forward that changes nothing, as no export can do one.",
        removes=("*_apply(): Couldn't swap*", "*Cannot swap t1*"),
    ),
    *rcnn.RECIPES,
    Recipe(
        "dense-routing",
        Point.MODULE,
        f"{__package__}.python_code.routing:dense_routing",
        "Where rows are chosen by their values, as for experts, computes all and keeps the chosen.",
        removes=(*_FOLLOWS_DATA, kinds.BAKED_IN, "aten.nonzero*", "aten.item"),
        needs=(kinds.SELECTS_BY_VALUE,),
        assumption="each row is computed by itself, and an expert with no rows changes nothing",
        checks_assumption=True,
        cost="every expert runs on every token, once for each choice that a token has",
    ),
    Recipe(
        "masks-as-given",
        Point.MODULE,
        f"{__package__}.python_code.hooks:masks_as_given",
        "Makes torch.nn's transformers apply a mask without first asking whether it is causal.",
        removes=(*_FOLLOWS_DATA, "aten.item"),
        needs=("TransformerEncoder", "TransformerDecoder"),
    ),
    Recipe(
        "dynamic-recurrence",
        Point.MODULE,
        f"{__package__}.recurrence:dynamic_recurrence",
        "Keeps the length of a recurrent layer dynamic, which torch.export fixes at the example's.",
        removes=(kinds.FIXED_SIZE, "*Constraints violated*"),
        needs=("aten.lstm", "aten.gru", "aten.rnn_tanh", "aten.rnn_relu"),
        cost="where the backend has no such layer, each call takes the steps of the longest length",
    ),
    Recipe(
        "dynamic-flow",
        Point.MODULE,
        f"{__package__}.python_code.flow.recipes:dynamic_flow",
        "Records every path through Python that depends on the data, and joins them by conditions "
        "and loops. An output's size may follow the data.",
        removes=_NEEDS_ALL_PATHS,
        backends=("onnxruntime",),
        assumption="the model raises no error, and a loop with no bound ends within 64 turns",
        checks_assumption=True,
        cost="a selection is computed at its largest size, and a short branch on both sides",
    ),
    Recipe(
        "static-flow",
        Point.MODULE,
        f"{__package__}.python_code.flow.recipes:static_flow",
        "Records every path through Python that depends on the data, runs them all and chooses "
        "the result. A size that follows the data is padded, and returned as a count.",
        removes=(*_NEEDS_ALL_PATHS, "higher_order.scan"),
        includes=("dynamic-flow",),
        assumption="the model raises no error, and each size and loop stays within its bound",
        checks_assumption=True,
        explains_refusal=True,
        cost="both sides of each branch run, and a selection is computed at its largest size",
    ),
    Recipe(
        "fuse-attention",
        Point.IR,
        f"{__package__}.attention:fuse_attention",
        "Writes attention, and the sums before layer norms, in the form that ONNX Runtime runs "
        "fastest on a CPU.",
        backends=("onnxruntime",),
        speeds_up=("aten.scaled_dot_product_attention",),
    ),
    *REWRITES,
    *libtorch.RECIPES,
    *mlir_catalog.RECIPES,
    *openvino.RECIPES,
    *narrowing.RECIPES,
)
