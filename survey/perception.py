"""Image and video models from transformers."""

from tiny import PICTURES, SIZE, case, pixel_values
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForDepthEstimation,
    AutoModelForKeypointDetection,
    AutoModelForObjectDetection,
    AutoModelForSemanticSegmentation,
    VitPoseForPoseEstimation,
)

ANY_SIZE = {"dynamic": {"pixel_values": PICTURES}}
PATCHES = {**SIZE, "image_size": 16, "patch_size": 4}
PYRAMID = {"num_encoder_blocks": 2, "depths": [1, 1], "sr_ratios": [2, 1], "hidden_sizes": [8, 16]}
PYRAMID |= {"patch_sizes": [7, 3], "strides": [4, 2], "num_attention_heads": [1, 2]}
PYRAMID |= {"mlp_ratios": [2, 2], "decoder_hidden_size": 8}
DETR = {"d_model": 32, "num_queries": 4, "encoder_layers": 1, "decoder_layers": 1}
DETR |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
DETR |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}


def _model(head, kind, inputs=None, dynamic=None, **settings):
    model = head.from_config(AutoConfig.for_model(kind, **settings))
    return case(model, inputs or pixel_values(1, 3, 32, 32), dynamic)


def _two_stages(kind, **settings):
    stages = {"hidden_sizes": [8, 16], "depths": [1, 1], "out_features": ["stage1", "stage2"]}
    return AutoConfig.for_model(kind, **stages, **settings)


def swin():
    stages = {"embed_dim": 8, "depths": [2, 1], "num_heads": [1, 2], "window_size": 4}
    return _model(AutoModel, "swin", image_size=32, **stages)


def segformer():
    return _model(AutoModelForSemanticSegmentation, "segformer", **PYRAMID, **ANY_SIZE)


def upernet():
    backbone = _two_stages("convnext", num_stages=2)
    head = {"hidden_size": 8, "pool_scales": [1, 3], "use_auxiliary_head": False, **ANY_SIZE}
    return _model(AutoModelForSemanticSegmentation, "upernet", backbone_config=backbone, **head)


def beit_segmenter():
    layers = {**PATCHES, "num_hidden_layers": 4, "out_indices": [1, 2, 3, 4]}
    head = {"pool_scales": [1, 2], "use_auxiliary_head": False, "use_relative_position_bias": True}
    inputs = pixel_values(2, 3, 16, 16)
    return _model(AutoModelForSemanticSegmentation, "beit", inputs, **layers, **head, add_fpn=True)


def detr():
    backbone = _two_stages("resnet", embedding_size=8, layer_type="basic")
    return _model(AutoModelForObjectDetection, "detr", backbone_config=backbone, **DETR, **ANY_SIZE)


def deformable_detr():
    backbone = _two_stages("resnet", embedding_size=8, layer_type="basic")
    points = {"num_feature_levels": 2, "encoder_n_points": 2, "decoder_n_points": 2}
    settings = {"backbone_config": backbone, **DETR, **points, "decoder_layers": 2}
    return _model(AutoModelForObjectDetection, "deformable_detr", **settings)


def yolos():
    settings = {**PATCHES, "image_size": [16, 16], "num_detection_tokens": 4}
    settings["num_hidden_layers"] = 2
    return _model(AutoModelForObjectDetection, "yolos", pixel_values(1, 3, 24, 24), **settings)


def dpt():
    layers = {**PATCHES, "num_hidden_layers": 2, "backbone_out_indices": [0, 1]}
    neck = {"neck_hidden_sizes": [8, 8], "reassemble_factors": [2, 1], "fusion_hidden_size": 8}
    return _model(AutoModelForDepthEstimation, "dpt", pixel_values(1, 3, 16, 16), **layers, **neck)


def depth_anything():
    layers = {**PATCHES, "num_hidden_layers": 2, "out_indices": [1, 2]}
    backbone = AutoConfig.for_model("dinov2", **layers, reshape_hidden_states=False)
    neck = {"neck_hidden_sizes": [8, 8], "reassemble_factors": [2, 1], "fusion_hidden_size": 8}
    sizes = {"patch_size": 4, "reassemble_hidden_size": 16, "head_hidden_size": 8}
    settings = {"backbone_config": backbone, **neck, **sizes, **ANY_SIZE}
    return _model(
        AutoModelForDepthEstimation, "depth_anything", pixel_values(1, 3, 24, 24), **settings
    )


def vitpose():
    layers = {**PATCHES, "image_size": [24, 16], "patch_size": [8, 8], "out_indices": [1]}
    backbone = AutoConfig.for_model("vitpose_backbone", **layers)
    config = AutoConfig.for_model("vitpose", backbone_config=backbone, num_labels=3)
    return case(VitPoseForPoseEstimation(config), pixel_values(2, 3, 24, 16))


def superpoint():
    sizes = {"encoder_hidden_sizes": [8, 8, 8, 8], "decoder_hidden_size": 8}
    points = {"descriptor_decoder_dim": 8, "max_keypoints": 8, "nms_radius": 1}
    return _model(AutoModelForKeypointDetection, "superpoint", **sizes, **points)


def videomae():
    return _model(AutoModel, "videomae", pixel_values(1, 4, 3, 16, 16), **PATCHES, num_frames=4)


def timesformer():
    return _model(AutoModel, "timesformer", pixel_values(1, 2, 3, 16, 16), **PATCHES, num_frames=2)
