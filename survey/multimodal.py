"""Vision-language models from transformers."""

import torch
from tiny import SIZE, WORDS, case, pixel_values, text
from transformers import AutoConfig, AutoModel, AutoModelForImageTextToText

from torch_conformance import Inputs

VISION = {**SIZE, "image_size": 8, "patch_size": 4}
LANGUAGE = {**SIZE, "vocab_size": WORDS, "max_position_embeddings": 32}
IMAGE_TOKEN = 2


def _captioned(seed):
    return Inputs(**text(seed).kwargs, **pixel_values(2, 3, 8, 8)(seed).kwargs)


def llava():
    def inputs(seed):
        given = _captioned(seed)
        given.kwargs["input_ids"].index_fill_(1, torch.arange(4) + seed - 1, IMAGE_TOKEN)
        return given

    config = AutoConfig.for_model(
        "llava",
        vision_config=AutoConfig.for_model("clip_vision_model", **VISION),
        text_config=AutoConfig.for_model("llama", **LANGUAGE, use_cache=False),
        image_token_index=IMAGE_TOKEN,
        image_seq_length=4,
        vision_feature_layer=-1,
    )
    return case(AutoModelForImageTextToText.from_config(config), inputs)


def clip():
    towers = {"text_config": LANGUAGE | {"eos_token_id": 2}, "vision_config": VISION}
    config = AutoConfig.for_model("clip", **towers, projection_dim=8)
    return case(AutoModel.from_config(config), _captioned)
