"""From an exporter's artifact to MLIR, before any pass has run."""

from pathlib import Path
from typing import Any

import torch
from torch_mlir import fx, ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
from torch_mlir.extras.fx_importer import FxImporterHooks

from torch_conformance.backends.mlir.dynamic import make_importable
from torch_conformance.backends.mlir.origins import marked


def decompose(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """A copy after the decompositions that `fx.export_and_import` starts with."""
    with marked(program):
        decomposed: torch.export.ExportedProgram = program.run_decompositions(
            get_decomposition_table()
        )
    return decomposed


class _InlineBytes(FxImporterHooks):  # type: ignore[misc]
    """The importer stores a mask as uint8. IREE cannot take the sign off a resource's type."""

    def resolve_literal(self, gni: Any, literal: Any, info: Any = None) -> Any:
        if not isinstance(literal, torch.Tensor) or literal.dtype != torch.uint8:
            return None
        kind = ir.Type.parse(f"!torch.vtensor<{list(literal.shape)},ui8>")
        value = ir.DenseElementsAttr.get(literal.cpu().contiguous().numpy(), signless=False)
        return ir.Operation.create("torch.vtensor.literal", [kind], [], {"value": value}).result


def import_program(
    decomposed: torch.export.ExportedProgram, *, mended: bool = False, inline_masks: bool = False
) -> ir.Module:
    """Each op's location is its Python stack. The importer takes the program's graph apart."""
    if mended:
        make_importable(decomposed)
    hooks = _InlineBytes() if inline_masks else None
    return fx.export_and_import(decomposed, decomposition_table={}, hooks=hooks)


def import_onnx(path: Path, scratch: Path) -> ir.Module:
    """What `torch-mlir-import-onnx` prints. Each op's location is the name of its ONNX node."""
    from torch_mlir.extras import onnx_importer
    from torch_mlir.tools.import_onnx import __main__ as tool

    model = tool.load_onnx_model(tool.parse_arguments([str(path), f"--temp-dir={scratch}"]))
    context = ir.Context()
    torch_dialect.register_dialect(context)
    info = onnx_importer.ModelInfo(model)
    module: Any = info.create_module(context=context)
    onnx_importer.NodeImporter.define_function(info.main_graph, module.operation).import_all()
    return module


def onnx_input_names(module: ir.Module) -> list[str]:
    """Of a module that `import_onnx` has just returned."""
    function = module.body.operations[0]
    return [argument.location.name_str for argument in function.regions[0].blocks[0].arguments]
