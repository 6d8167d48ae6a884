"""`torchvision:NAME` and `timm:NAME`."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.errors import InvalidModel, Unavailable, unknown_name
from torch_conformance.core.messages import describe
from torch_conformance.sources import hub, ranges
from torch_conformance.sources.data import Data, read_image
from torch_conformance.sources.seeding import seed_weights
from torch_conformance.sources.synthetic import pictures

SEEDS = (1, 2)
#: For the models that take any size. RAFT needs at least 128, in multiples of 8.
FREE_SIZE = (256, 320)


def load_torchvision(name: str, data: Data | None) -> Case:
    from torchvision import models

    valid = set(models.list_models()) - set(models.list_models(models.quantization))
    if name.lower() not in valid:
        raise InvalidModel(unknown_name("torchvision model", name, valid))
    weights = models.get_model_weights(name).DEFAULT
    task = models.get_model_builder(name).__module__.split(".")[2]
    inputs = [_torchvision_inputs(task, weights, seed) for seed in SEEDS]
    if data and task in ("video", "optical_flow"):
        raise InvalidModel(f"--data has single images, and {name} takes several frames")
    case = _torchvision_case(name, task, weights, inputs)
    case = _with_domain(case, free_size=task in ("detection", "segmentation"))
    return _with_images(case, data, weights.transforms()) if data else case


def _with_domain(case: Case, *, free_size: bool = False) -> Case:
    """A detector takes a list of images, and every other model batches."""
    dynamic: dict[str, dict[int, Any]] = {}
    names = inspect.signature(case.module.forward).parameters
    example = dict(zip(names, case.inputs[0].args, strict=False))
    for name, value in example.items():
        dynamic[name] = {} if isinstance(value, list) else {0: ranges.BATCH}
        if free_size:
            dynamic[name] |= ranges.image_dimensions(3 if isinstance(value, list) else 4)
    return replace(case, dynamic=dynamic, values=ranges.float_values(example))


def _with_images(case: Case, data: Data, transform: Callable[[Any], torch.Tensor]) -> Case:
    _, files, note = data.find("images")
    (example,), (axes,) = case.inputs[0].args, case.dynamic.values()

    def samples() -> Iterator[Inputs]:
        for batch in data.batches(files, len(example)):
            images = [transform(read_image(file)) for file in batch]
            if len(axes) > 1:
                sides = ("height", "width"), images[0].shape[1:], example[0].shape[1:]
                size = tuple(map(data.size, *sides))
                images = [torch.nn.functional.interpolate(x[None], size)[0] for x in images]
            yield Inputs(images if isinstance(example, list) else torch.stack(images))

    return replace(case, samples=samples, notes=[*case.notes, note])


def _torchvision_case(name: str, task: str, weights: Any, inputs: list[Inputs]) -> Case:
    from torchvision import models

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


def load_timm(name: str, data: Data | None) -> Case:
    import timm

    tagged = timm.list_pretrained()
    valid = {*timm.list_models(), *tagged}
    if name not in valid:
        raise InvalidModel(unknown_name("timm model", name, valid))
    config = timm.get_pretrained_cfg(name)
    inputs = [Inputs(pictures((1, *config.input_size), seed)) for seed in SEEDS]
    case = _with_domain(_timm_case(name, config, inputs))
    transform = timm.data.create_transform(**timm.data.resolve_data_config(config.to_dict()))
    return _with_images(case, data, transform) if data else case


def _timm_case(name: str, config: Any, inputs: list[Inputs]) -> Case:
    import timm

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
