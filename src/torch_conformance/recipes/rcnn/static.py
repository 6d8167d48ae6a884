"""Faster R-CNN and Mask R-CNN with no size that depends on the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.generalized_rcnn import GeneralizedRCNN
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import MultiScaleRoIAlign

from torch_conformance.contracts.recipe import Refusal
from torch_conformance.core.errors import StageFailure
from torch_conformance.recipes.rcnn.boxes import anchor_grid, decode, large_enough
from torch_conformance.recipes.rcnn.constants import constant, sizes
from torch_conformance.recipes.rcnn.resampling import paste_masks, resize_and_pad, resized_size
from torch_conformance.recipes.rcnn.roi_align import roi_align
from torch_conformance.recipes.rcnn.selection import suppress, top_indices

Detections = dict[str, Tensor]
#: The least side of a detection, which torchvision does not keep in an attribute.
_MIN_DETECTION_SIZE = 1e-2


def static_rcnn(model: nn.Module, suppression_rounds: int = 32) -> "StaticRCNN":
    """A module that shares `model`'s layers and pads its detections to a fixed number."""
    _check_supported(model)
    if suppression_rounds < 1:
        raise ValueError(f"suppression_rounds must be at least 1, not {suppression_rounds}")
    return StaticRCNN(model, suppression_rounds).eval()


def _check_supported(model: Any) -> None:
    if type(model).forward is not GeneralizedRCNN.forward:
        raise StageFailure(
            "static-rcnn takes a torchvision FasterRCNN or MaskRCNN with torchvision's own "
            f"forward, not {type(model).__name__}"
        )
    heads = model.roi_heads
    # These parts are read for their settings and never called, so a subclass's code would be lost.
    rewritten = {
        "transform": GeneralizedRCNNTransform,
        "rpn": RegionProposalNetwork,
        "rpn.anchor_generator": AnchorGenerator,
        "roi_heads": RoIHeads,
        "roi_heads.box_roi_pool": MultiScaleRoIAlign,
    }
    if getattr(heads, "mask_roi_pool", None) is not None:
        rewritten["roi_heads.mask_roi_pool"] = MultiScaleRoIAlign
    for path, stock in rewritten.items():
        if (found := type(model.get_submodule(path))) is not stock:
            raise StageFailure(
                f"static-rcnn rewrites {path} as torchvision's {stock.__name__} computes it, "
                f"and would lose what {found.__name__} does"
            )
    if heads.has_keypoint():
        raise StageFailure(
            "static-rcnn does not take Keypoint R-CNN, whose heat maps are resized to each box"
        )


class StaticRCNN(nn.Module):
    """Returns, for each image, the model's detections padded with zeros, and their `count`.

    A count of -1 says that suppression needed more rounds than it was given.
    """

    def __init__(self, model: Any, suppression_rounds: int) -> None:
        super().__init__()
        # Under the model's own names, so that state dicts and blamed layers read the same.
        self.transform: Any = model.transform
        self.backbone: Any = model.backbone
        self.rpn: Any = model.rpn
        self.roi_heads: Any = model.roi_heads
        self.suppression_rounds = suppression_rounds
        self.output_checks = {
            "count": f"static-rcnn: suppression did not settle in {suppression_rounds} rounds. "
            "Call static_rcnn(model, suppression_rounds=...) with more."
        }
        cells = model.rpn.anchor_generator.cell_anchors
        self.cell_anchors = [np.array(anchors.tolist()) for anchors in cells]

    def forward(self, images: Sequence[Tensor]) -> list[Detections]:
        images = list(images)
        originals = [sizes(image)[1:] for image in images]
        resized = [resized_size(self.transform, size) for size in originals]
        largest = [max(pixels) for pixels in zip(*resized, strict=True)]
        padded = [pixels + -pixels % self.transform.size_divisible for pixels in largest]
        batch = [
            resize_and_pad(self.transform.normalize(image), size, padded)[None]
            for image, size in zip(images, resized, strict=True)
        ]
        features = self.backbone(torch.cat(batch))
        if isinstance(features, Tensor):
            features = {"0": features}
        logits, deltas = self.rpn.head(list(features.values()))

        results = []
        for number, (original, size) in enumerate(zip(originals, resized, strict=True)):
            maps = {name: level[number] for name, level in features.items()}
            proposals, proposed, unsettled_proposals = self._propose(
                [level[number] for level in logits],
                [level[number] for level in deltas],
                size,
                padded,
            )
            regions = roi_align(self.roi_heads.box_roi_pool, maps, proposals, largest)
            rows, found, unsettled = self._detect(regions, proposals, proposed, size)
            boxes, labels = rows[:, :4], rows[:, 4].long()
            ratios = np.divide(original, size, dtype=np.float32)
            result = {
                "boxes": boxes * constant(ratios[[1, 0, 1, 0]], boxes),
                "labels": labels,
                "scores": rows[:, 5],
            }
            if self.roi_heads.has_mask():
                regions = roi_align(self.roi_heads.mask_roi_pool, maps, boxes, largest)
                masks = self._segment(regions, labels) * found[:, None, None]
                result["masks"] = paste_masks(masks, result["boxes"], original)
            failed = torch.maximum(unsettled_proposals, unsettled).float()
            count = found.float().sum(0, keepdim=True)
            results.append(result | {"count": (count * (1 - failed) - failed).long()})
        return results

    def restore_outputs(self, outputs: Sequence[Mapping[str, Tensor]]) -> list[Detections]:
        """Cut each image's detections to their count, which gives what the original returns."""
        restored = []
        for padded in outputs:
            count = int(padded["count"])
            if count < 0:
                raise Refusal(self.output_checks["count"])
            restored.append({key: rows[:count] for key, rows in padded.items() if key != "count"})
        return restored

    def _propose(
        self, logits: list[Tensor], deltas: list[Tensor], size: list[int], padded: list[int]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The proposals, which of them are real, and whether suppression is unsettled."""
        counts = [int(np.prod(sizes(level))) for level in logits]
        most = min(self.rpn.pre_nms_top_n(), max(counts))
        chosen = []
        for cells, level, moves, count in zip(
            self.cell_anchors, logits, deltas, counts, strict=True
        ):
            objectness = level.permute(1, 2, 0).reshape(-1)
            anchors = constant(anchor_grid(cells, sizes(level)[1:], padded), level)
            rows = torch.cat(
                [anchors, moves.permute(1, 2, 0).reshape(-1, 4), objectness[:, None]], 1
            )
            if count > most:
                rows = rows.index_select(0, top_indices(objectness, most))
            elif count < most:
                rows = pad(rows, (0, 0, 0, most - count))
            chosen.append(rows[None])
        rows = torch.cat(chosen)
        boxes = decode(rows[..., 4:8], rows[..., :4], self.rpn.box_coder, size)
        objectness = rows[..., 8]
        scores = objectness.sigmoid()
        real = constant(np.arange(most) < np.array(counts)[:, None], scores) > 0
        confident = scores >= constant([self.rpn.score_thresh], scores)
        eligible = real & confident & large_enough(boxes, self.rpn.min_size)
        # By logit, as torchvision sorts them: the scores of confident proposals round to equal.
        kept, unsettled = suppress(
            boxes, objectness, eligible, self.rpn.nms_thresh, self.suppression_rounds
        )
        return *_best(boxes, scores, kept, self.rpn.post_nms_top_n()), unsettled

    def _detect(
        self, regions: Tensor, proposals: Tensor, proposed: Tensor, size: list[int]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Rows of box, label and score, which are real, and whether suppression is unsettled."""
        heads = self.roi_heads
        logits, deltas = heads.box_predictor(heads.box_head(regions))
        count, classes = sizes(logits)
        # From here on a class is a group, and the background is left out.
        scores = logits.softmax(1).permute(1, 0)[1:].contiguous()
        deltas = deltas.reshape(count, classes, 4).permute(1, 0, 2)[1:].contiguous()
        boxes = decode(deltas, proposals[None], heads.box_coder, size)
        eligible = (proposed[None] > 0) & (scores > constant([heads.score_thresh], scores))
        eligible = eligible & large_enough(boxes, _MIN_DETECTION_SIZE)
        kept, unsettled = suppress(
            boxes, scores, eligible, heads.nms_thresh, self.suppression_rounds
        )
        labels = constant(np.arange(1, classes).repeat(count).reshape(-1, count, 1), scores)
        rows = torch.cat([boxes, labels, scores[:, :, None]], 2)
        return *_best(rows, scores, kept, heads.detections_per_img), unsettled

    def _segment(self, regions: Tensor, labels: Tensor) -> Tensor:
        """Each detection's mask for its own class."""
        logits: Tensor = self.roi_heads.mask_predictor(self.roi_heads.mask_head(regions))
        count, classes, height, width = sizes(logits)
        own = labels + constant(classes * np.arange(count), labels)
        chosen = logits.reshape(count * classes, -1).index_select(0, own)
        return chosen.sigmoid().reshape(count, height, width)


def _best(rows: Tensor, scores: Tensor, kept: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Over all groups, the kept rows by falling score and then zeros, and 1 for each kept one."""
    groups, count, columns = sizes(rows)
    kept = kept.reshape(-1)
    order = top_indices(scores.reshape(-1) * kept + (kept - 1), min(limit, groups * count))
    real = kept.index_select(0, order)
    return rows.reshape(-1, columns).index_select(0, order) * real[:, None], real
