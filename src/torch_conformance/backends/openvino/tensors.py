"""Tensors between PyTorch and OpenVINO. numpy has no bfloat16, so its bits travel as integers."""

from typing import Any

import torch

from torch_conformance.backends.openvino.runtime import openvino


def to_openvino(tensor: torch.Tensor) -> Any:
    if tensor.dtype != torch.bfloat16:
        return tensor.numpy()
    return openvino.Tensor(tensor.view(torch.int16).numpy(), list(tensor.shape), openvino.Type.bf16)


def to_torch(tensor: Any) -> torch.Tensor:
    values = torch.from_numpy(tensor.data)
    return values.view(torch.bfloat16) if tensor.element_type == openvino.Type.bf16 else values
