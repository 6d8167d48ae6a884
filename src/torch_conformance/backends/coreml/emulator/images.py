"""Kernels for resizing, sampling and suppressing boxes."""

import math

import numpy as np
import torch

from torch_conformance.backends.coreml.emulator.kernels import Array, kernel


def _scaled(x: Array, height: Array, width: Array) -> tuple[int, int]:
    return math.floor(x.shape[-2] * height), math.floor(x.shape[-1] * width)


@kernel
def upsample_nearest_neighbor(
    x: Array, scale_factor_height: Array, scale_factor_width: Array
) -> Array:
    for axis, size in enumerate(_scaled(x, scale_factor_height, scale_factor_width), start=-2):
        x = x.take(np.arange(size) * x.shape[axis] // size, axis)
    return x


@kernel
def resize_nearest_neighbor(x: Array, target_size_height: Array, target_size_width: Array) -> Array:
    for axis, size in enumerate((target_size_height, target_size_width), start=-2):
        if size % x.shape[axis]:
            raise NotImplementedError("where it samples for a fractional scale is not documented")
        x = x.repeat(size // x.shape[axis], axis)
    return x


def _grid(old: int, new: int, mode: str) -> Array:
    """Where each of `new` samples lies among `old` pixels."""
    steps = np.arange(new)
    if mode == "ALIGN_CORNERS" and new == 1:
        return np.array([(old - 1) / 2])
    points = {
        "ALIGN_CORNERS": steps * (old - 1) / max(new - 1, 1),
        "STRICT_ALIGN_CORNERS": steps * (old - 1) / max(new - 1, 1),
        "DEFAULT": steps * old / new,
        "OFFSET_CORNERS": (steps + 0.5) * max(1, old - 1) / new,
        "UNALIGN_CORNERS": (steps + 0.5) * old / new - 0.5,
    }[mode]
    return np.clip(points, 0, old - 1)


def _bilinear(x: Array, sizes: tuple[int, int], mode: str) -> Array:
    for size in reversed(sizes):
        points = _grid(x.shape[-1], size, mode)
        low = points.astype(int)
        high = np.minimum(low + 1, x.shape[-1] - 1)
        share = (points - low).astype(x.dtype)
        x = (x[..., low] * (1 - share) + x[..., high] * share).swapaxes(-1, -2)
    return x


@kernel
def resize_bilinear(
    x: Array, target_size_height: Array, target_size_width: Array, sampling_mode: str
) -> Array:
    return _bilinear(x, (int(target_size_height), int(target_size_width)), sampling_mode)


@kernel
def upsample_bilinear(
    x: Array,
    scale_factor_height: Array,
    scale_factor_width: Array,
    align_corners: Array,
    half_pixel_centers: Array | bool = True,
) -> Array:
    unaligned = "UNALIGN_CORNERS" if half_pixel_centers else "DEFAULT"
    mode = "STRICT_ALIGN_CORNERS" if align_corners else unaligned
    return _bilinear(x, _scaled(x, scale_factor_height, scale_factor_width), mode)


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
