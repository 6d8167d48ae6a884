"""Kernels for resizing, sampling and suppressing boxes."""

import math
from typing import Any

import numpy as np
import torch

from torch_conformance.backends.coreml.emulator.kernels import Array, kernel


def _scaled(x: Array, height: Array, width: Array) -> tuple[int, int]:
    return math.floor(x.shape[-2] * height), math.floor(x.shape[-1] * width)


@kernel
def upsample_nearest_neighbor(
    x: Array, scale_factor_height: Array, scale_factor_width: Array
) -> Array:
    scales = scale_factor_height, scale_factor_width
    for axis, size, scale in zip((-2, -1), _scaled(x, *scales), scales, strict=True):
        pixels, targets = x.shape[axis], np.arange(size)
        picked = targets * pixels // size
        # Where the size was rounded down, the step may be the scale's or that of the two sizes.
        if pixels * scale - size > 0.01 and (picked != targets // scale).any():
            raise NotImplementedError(
                f"MIL does not say which of {pixels} pixels a scale of {scale:g} picks"
            )
        x = x.take(picked, axis)
    return x


@kernel
def upsample_bilinear(
    x: Array,
    scale_factor_height: Array,
    scale_factor_width: Array,
    align_corners: Array,
    half_pixel_centers: Array | bool = True,
) -> Array:
    if not align_corners and not half_pixel_centers:
        raise NotImplementedError("neither corners nor pixel centres are aligned")
    size = _scaled(x, scale_factor_height, scale_factor_width)
    planes = torch.tensor(x).reshape(1, -1, *x.shape[-2:])
    resized: torch.Tensor = torch.nn.functional.interpolate(
        planes, size, mode="bilinear", align_corners=bool(align_corners)
    )
    return resized.reshape(*x.shape[:-2], *size).numpy()


@kernel
def resample(
    x: Array,
    coordinates: Array,
    sampling_mode: str,
    padding_mode: str,
    padding_value: Array,
    coordinates_mode: str,
    align_corners: Array,
) -> Array:
    if coordinates_mode != "normalized_minus_one_to_one" or padding_value != 0:
        raise NotImplementedError(f"{coordinates_mode} coordinates with padding {padding_value}")
    # The two mirror at a pixel's centre or at its edge, which torch ties to `align_corners`.
    mirror = "reflection" if align_corners else "symmetric"
    padding = {"constant": "zeros", "border": "border", mirror: "reflection"}[padding_mode]
    return torch.nn.functional.grid_sample(
        torch.tensor(x), torch.tensor(coordinates), sampling_mode, padding, bool(align_corners)
    ).numpy()


@kernel
def affine(
    x: Array, transform_matrix: Array, output_height: Array, output_width: Array, **sampling: Any
) -> Array:
    matrices = torch.tensor(transform_matrix).reshape(-1, 2, 3).expand(len(x), 2, 3)
    size = [*x.shape[:2], int(output_height), int(output_width)]
    grid = torch.nn.functional.affine_grid(matrices, size, bool(sampling["align_corners"]))
    return resample(x, grid.numpy(), **sampling)


@kernel
def crop(x: Array, crop_height: Array, crop_width: Array) -> Array:
    (top, bottom), (left, right) = crop_height, crop_width
    return x[..., top : x.shape[-2] - bottom, left : x.shape[-1] - right]


@kernel
def pixel_shuffle(x: Array, upscale_factor: Array) -> Array:
    return torch.pixel_shuffle(torch.tensor(x), int(upscale_factor)).numpy()


@kernel
def pixel_unshuffle(x: Array, downscale_factor: Array) -> Array:
    return torch.pixel_unshuffle(torch.tensor(x), int(downscale_factor)).numpy()


def _survivors(boxes: Array, candidates: Array, iou_threshold: Array) -> list[int]:
    """Greedy suppression of boxes given as centre and size, `candidates` best first."""
    low, high = boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2
    areas = boxes[:, 2] * boxes[:, 3]
    kept = []
    while candidates.size:
        best, rest = candidates[0], candidates[1:]
        kept.append(int(best))
        sides = np.minimum(high[best], high[rest]) - np.maximum(low[best], low[rest])
        overlap = sides.clip(min=0).prod(axis=1)
        candidates = rest[~(overlap / (areas[best] + areas[rest] - overlap) > iou_threshold)]
    return kept


@kernel
def non_maximum_suppression(
    boxes: Array,
    scores: Array,
    iou_threshold: Array,
    max_boxes: Array,
    per_class_suppression: Array,
    score_threshold: Array | None = None,
) -> tuple[Array, ...]:
    if per_class_suppression:
        raise NotImplementedError("per_class_suppression")
    # iOS 17 dropped the score threshold and the count, and put the boxes on the last axis.
    if score_threshold is None:
        boxes, scores = boxes.swapaxes(1, 2), scores.swapaxes(1, 2)
    shape = (len(boxes), int(max_boxes))
    kept_boxes, kept_scores = np.zeros((*shape, 4)), np.zeros((*shape, scores.shape[2]))
    indices, counts = np.full(shape, -1), np.zeros(len(boxes))
    for image, best in enumerate(scores.max(axis=2)):
        order = np.argsort(-best, kind="stable")
        order = order if score_threshold is None else order[best[order] >= score_threshold]
        kept = _survivors(boxes[image], order, iou_threshold)[: shape[1]]
        counts[image] = len(kept)
        indices[image, : len(kept)] = kept
        kept_boxes[image, : len(kept)] = boxes[image, kept]
        kept_scores[image, : len(kept)] = scores[image, kept]
    if score_threshold is None:
        return kept_boxes.swapaxes(1, 2), kept_scores.swapaxes(1, 2), indices
    return kept_boxes, kept_scores, indices, counts
