"""Recipes about a module's state."""

import torch


def persistent_buffers(module: torch.nn.Module) -> None:
    """Put every buffer in the state dict, the only place where torch-mlir's importer looks."""
    for layer in module.modules():
        for name, buffer in list(layer.named_buffers(recurse=False, remove_duplicate=False)):
            layer.register_buffer(name, buffer, persistent=True)
