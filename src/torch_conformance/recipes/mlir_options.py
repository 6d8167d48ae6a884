"""Recipes that change how the output of torch-mlir is checked or compiled."""

from torch_conformance.backends.mlir.backend import MlirOptions
from torch_conformance.backends.mlir.tosa import TosaOptions


def tosa_bfloat16(options: TosaOptions) -> TosaOptions:
    return options.model_copy(update={"extensions": (*options.extensions, "bf16")})


def iree_outline_constants(options: MlirOptions) -> MlirOptions:
    """IREE widens a bfloat16 constant inside a kernel to float32, but not the data of a weight."""
    flag = "--iree-flow-inline-constants-max-byte-length=0"
    return options.model_copy(update={"iree_flags": (*options.iree_flags, flag)})


def inline_masks(options: MlirOptions) -> MlirOptions:
    return options.model_copy(update={"inline_masks": True})


def mend_dynamic_sizes(options: MlirOptions) -> MlirOptions:
    return options.model_copy(update={"mend_dynamic_sizes": True})
