"""`scaled_dot_product_attention` from ordinary ops."""

import math

import torch


def decompose_attention(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Replace attention before torch does.

    torch's own decomposition changes the result's strides, which breaks a `view` that follows.
    """
    return program.run_decompositions(
        {torch.ops.aten.scaled_dot_product_attention.default: _attention}
    )


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    if enable_gqa:
        key, value = (_repeat_heads(each, query.shape[-3]) for each in (key, value))
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    scores = query @ key.transpose(-2, -1) * scale
    if is_causal:
        rows, columns = (torch.arange(size, device=query.device) for size in scores.shape[-2:])
        attn_mask = columns <= rows.unsqueeze(-1)
    if attn_mask is None:
        weights = scores.softmax(-1)
    elif attn_mask.dtype == torch.bool:
        weights = _softmax_or_zeros(scores.masked_fill(~attn_mask, -math.inf))
    else:
        weights = _softmax_or_zeros(scores + attn_mask)
    if dropout_p:
        weights = torch.dropout(weights, dropout_p, train=True)
    return weights @ value


def _softmax_or_zeros(scores: torch.Tensor) -> torch.Tensor:
    """A query that may attend to nothing gets zeros, as in torch, where softmax gives NaN."""
    masked_out = scores.amax(-1, keepdim=True) == -math.inf
    return scores.masked_fill(masked_out, 0).softmax(-1).masked_fill(masked_out, 0)


def _repeat_heads(tensor: torch.Tensor, heads: int) -> torch.Tensor:
    *batch, groups, length, width = tensor.shape
    repeated = tensor.unsqueeze(-3).expand(*batch, groups, heads // groups, length, width)
    return repeated.reshape(*batch, heads, length, width)
