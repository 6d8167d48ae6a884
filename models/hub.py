"""Pretrained weights from Hugging Face."""

from pathlib import Path

from huggingface_hub import hf_hub_download

from torch_conformance import Unavailable


def load(model_class, name, **settings):
    """Download first and load after, so that only a failed download counts as `unavailable`."""
    try:
        files = [hf_hub_download(name, file) for file in ("config.json", "model.safetensors")]
    except Exception as error:  # Errors of the hub and of its HTTP client share no base.
        raise Unavailable(f"{name} could not be downloaded from Hugging Face: {error}") from error
    return model_class.from_pretrained(Path(files[0]).parent, **settings).eval()
