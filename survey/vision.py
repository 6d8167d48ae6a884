"""Models from timm and torchvision."""

from timm.models import nfnet as nfnets
from timm.models.maxxvit import MaxxVit, MaxxVitCfg
from timm.models.volo import VOLO
from tiny import BATCH, PICTURES, case, images
from torch import nn
from torchvision.models import ShuffleNetV2, SwinTransformer
from torchvision.models.detection import FCOS, RetinaNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.optical_flow import raft_small
from torchvision.models.segmentation import lraspp_mobilenet_v3_large
from torchvision.models.swin_transformer import PatchMergingV2, SwinTransformerBlockV2
from torchvision.models.video import SwinTransformer3d

from torch_conformance import Inputs


def nfnet():
    config = nfnets.NfCfg(depths=(1, 1), channels=(16, 32), stem_type="3x3", stem_chs=8)
    config.same_padding = True
    return case(nfnets.NormFreeNet(config, num_classes=10), images(1, 3, 32, 32))


def maxvit():
    config = MaxxVitCfg(embed_dim=(32,), depths=(1,), block_type=("M",), stem_width=8)
    config.transformer_cfg.partition_ratio = 8
    return case(MaxxVit(config, img_size=32, num_classes=10), images(2, 3, 32, 32))


def volo():
    stages = {"embed_dims": (16, 32), "num_heads": (2, 2), "downsamples": (True, False)}
    stages |= {"outlook_attention": (True, False), "post_layers": ("ca",)}
    model = VOLO([1, 1], img_size=32, num_classes=10, stem_hidden_dim=8, **stages)
    return case(model, images(1, 3, 32, 32))


def shufflenet():
    model = ShuffleNetV2([2, 1, 1], [8, 16, 16, 16, 16], num_classes=10)
    return case(model, images(1, 3, 32, 32), {"x": PICTURES})


def swin_v2():
    layers = {"block": SwinTransformerBlockV2, "downsample_layer": PatchMergingV2}
    model = SwinTransformer([4, 4], 8, [2, 1], [1, 2], [4, 4], num_classes=10, **layers)
    return case(model, images(1, 3, 32, 32), {"x": {0: BATCH}})


def video_swin():
    model = SwinTransformer3d([2, 4, 4], 8, [2], [2], [2, 2, 2], num_classes=10)
    return case(model, images(1, 3, 8, 16, 16))


def lraspp():
    model = lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=3)
    return case(model, images(1, 3, 32, 32))


def _detector(kind, ratios, **settings):
    backbone = nn.Sequential(nn.Conv2d(3, 32, 8, stride=8), nn.ReLU())
    backbone.out_channels = 32
    settings["anchor_generator"] = AnchorGenerator(((12,),), (ratios,))
    model = kind(backbone, 3, 32, 32, detections_per_img=8, topk_candidates=16, **settings)
    return case(model, lambda seed: Inputs(images=list(images(1, 3, 32, 32)(seed).args[0])))


def retinanet():
    return _detector(RetinaNet, (0.5, 2.0), score_thresh=0.012)


def fcos():
    return _detector(FCOS, (1.0,), score_thresh=0.08)


def raft():
    def frames(seed):
        first, second = (images(1, 3, 128, 128)(seed + step).args[0] for step in (0, 10))
        return Inputs(first, second, num_flow_updates=1)

    return case(raft_small(), frames)
