"""Image and video models from transformers."""

from tiny import SIZE, case, images
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForDepthEstimation,
    AutoModelForObjectDetection,
    AutoModelForSemanticSegmentation,
)

PATCHES = {**SIZE, "image_size": 16, "patch_size": 4}
PYRAMID = {"num_encoder_blocks": 2, "depths": [1, 1], "sr_ratios": [2, 1], "hidden_sizes": [8, 16]}
PYRAMID |= {"patch_sizes": [7, 3], "strides": [4, 2], "num_attention_heads": [1, 2]}
PYRAMID |= {"mlp_ratios": [2, 2], "decoder_hidden_size": 8}
DETR = {"d_model": 32, "num_queries": 4, "encoder_layers": 1, "decoder_layers": 1}
DETR |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
DETR |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}


def _model(head, kind, inputs=None, **settings):
    model = head.from_config(AutoConfig.for_model(kind, **settings))
    return case(model, inputs or images(1, 3, 32, 32))


def _two_stages(kind, **settings):
    stages = {"hidden_sizes": [8, 16], "depths": [1, 1], "out_features": ["stage1", "stage2"]}
    return AutoConfig.for_model(kind, **stages, **settings)


def swin():
    stages = {"embed_dim": 8, "depths": [2, 1], "num_heads": [1, 2], "window_size": 4}
    return _model(AutoModel, "swin", image_size=32, **stages)


def segformer():
    return _model(AutoModelForSemanticSegmentation, "segformer", **PYRAMID)


def upernet():
    backbone = _two_stages("convnext", num_stages=2)
    head = {"hidden_size": 8, "pool_scales": [1, 3], "use_auxiliary_head": False}
    return _model(AutoModelForSemanticSegmentation, "upernet", backbone_config=backbone, **head)


def beit_segmenter():
    layers = {**PATCHES, "num_hidden_layers": 4, "out_indices": [1, 2, 3, 4]}
    head = {"pool_scales": [1, 2], "use_auxiliary_head": False, "use_relative_position_bias": True}
    inputs = images(2, 3, 16, 16)
    return _model(AutoModelForSemanticSegmentation, "beit", inputs, **layers, **head, add_fpn=True)


def detr():
    backbone = _two_stages("resnet", embedding_size=8, layer_type="basic")
    return _model(AutoModelForObjectDetection, "detr", backbone_config=backbone, **DETR)


def deformable_detr():
    backbone = _two_stages("resnet", embedding_size=8, layer_type="basic")
    points = {"num_feature_levels": 2, "encoder_n_points": 2, "decoder_n_points": 2}
    settings = {"backbone_config": backbone, **DETR, **points, "decoder_layers": 2}
    return _model(AutoModelForObjectDetection, "deformable_detr", **settings)


def yolos():
    settings = {**PATCHES, "image_size": [16, 16], "num_detection_tokens": 4}
    settings["num_hidden_layers"] = 2
    return _model(AutoModelForObjectDetection, "yolos", images(1, 3, 24, 24), **settings)


def conditional_detr():
    backbone = _two_stages("resnet", embedding_size=8, layer_type="basic")
    return _model(AutoModelForObjectDetection, "conditional_detr", backbone_config=backbone, **DETR)


def dpt():
    layers = {**PATCHES, "num_hidden_layers": 2, "backbone_out_indices": [0, 1]}
    neck = {"neck_hidden_sizes": [8, 8], "reassemble_factors": [2, 1], "fusion_hidden_size": 8}
    return _model(AutoModelForDepthEstimation, "dpt", images(1, 3, 16, 16), **layers, **neck)


def glpn():
    return _model(AutoModelForDepthEstimation, "glpn", **PYRAMID)


def depth_anything():
    layers = {**PATCHES, "num_hidden_layers": 2, "out_indices": [1, 2]}
    backbone = AutoConfig.for_model("dinov2", **layers, reshape_hidden_states=False)
    neck = {"neck_hidden_sizes": [8, 8], "reassemble_factors": [2, 1], "fusion_hidden_size": 8}
    sizes = {"patch_size": 4, "reassemble_hidden_size": 16, "head_hidden_size": 8}
    settings = {"backbone_config": backbone, **neck, **sizes}
    return _model(AutoModelForDepthEstimation, "depth_anything", images(1, 3, 24, 24), **settings)


def videomae():
    return _model(AutoModel, "videomae", images(1, 4, 3, 16, 16), **PATCHES, num_frames=4)


def timesformer():
    return _model(AutoModel, "timesformer", images(1, 2, 3, 16, 16), **PATCHES, num_frames=2)
