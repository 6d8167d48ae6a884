"""`torchvision:NAME` and `timm:NAME`."""

from http.client import HTTPException
from pathlib import Path
from typing import Any

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.errors import InvalidModel, Unavailable, unknown_name
from torch_conformance.core.messages import describe
from torch_conformance.sources import hub
from torch_conformance.sources.seeding import seed_weights
from torch_conformance.sources.synthetic import pictures

SEEDS = (1, 2)
#: For the models that take any size. RAFT needs at least 128, in multiples of 8.
FREE_SIZE = (256, 320)


def load_torchvision(name: str) -> Case:
    from torchvision import models

    valid = set(models.list_models()) - set(models.list_models(models.quantization))
    if name.lower() not in valid:
        raise InvalidModel(unknown_name("torchvision model", name, valid))
    weights = models.get_model_weights(name).DEFAULT
    task = models.get_model_builder(name).__module__.split(".")[2]
    inputs = [_torchvision_inputs(task, weights, seed) for seed in SEEDS]
    try:
        weights.get_state_dict(progress=False, check_hash=True)
    except (OSError, HTTPException) as error:
        # These two would go on to download their backbone's weights.
        backbone = {"weights_backbone": None} if task in ("detection", "segmentation") else {}
        module = models.get_model(name, weights=None, **backbone)
        seed_weights(module, inputs[0])
        reason = f"{weights} could not be downloaded ({describe(error)})"
        return Case(module, inputs, made_up_weights=reason)
    module = models.get_model(name, weights=weights).eval()
    return Case(module, inputs, notes=[f"Pretrained weights: {weights}."])


def _torchvision_inputs(task: str, weights: Any, seed: int) -> Inputs:
    if task == "detection":
        return Inputs([pictures((3, *FREE_SIZE), seed, normalised=False)])
    if task == "optical_flow":
        first = pictures((1, 3, *FREE_SIZE), seed) / 2
        return Inputs(first, first.roll((2, 3), (2, 3)))
    if task == "segmentation":
        return Inputs(pictures((1, 3, *FREE_SIZE), seed))
    size = weights.transforms().crop_size
    frames = (16,) if task == "video" else ()
    return Inputs(pictures((1, 3, *frames, size[0], size[-1]), seed))


def load_timm(name: str) -> Case:
    import timm

    tagged = timm.list_pretrained()
    valid = {*timm.list_models(), *tagged}
    if name not in valid:
        raise InvalidModel(unknown_name("timm model", name, valid))
    config = timm.get_pretrained_cfg(name)
    inputs = [Inputs(pictures((1, *config.input_size), seed)) for seed in SEEDS]
    if not config.has_weights:
        module = timm.create_model(name)
        seed_weights(module, inputs[0])
        return Case(module, inputs, made_up_weights=f"timm has no weights for {name}")
    overlay: dict[str, Any] = {}
    if config.hf_hub_id:
        file = _timm_weights(config.hf_hub_id, config.hf_hub_filename)
        # Before 1.0.31, timm reads any file as .npz if the weights were first published as one.
        overlay = {"file": str(file), "custom_load": config.custom_load and file.suffix == ".npz"}
    try:
        module = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
    except (OSError, HTTPException) as error:
        raise Unavailable(f"{name} could not be downloaded: {describe(error)}") from error
    note = f"Pretrained weights: {config.hf_hub_id or config.url}."
    return Case(module.eval(), inputs, notes=[note])


def _timm_weights(repository: str, file: str | None) -> Path:
    try:
        return hub.download(repository, file) if file else hub.download_weights(repository)
    except InvalidModel as error:
        # timm gave this name, so it is no slip of the user's.
        raise Unavailable(f"{repository} could not be downloaded: {error}") from error
