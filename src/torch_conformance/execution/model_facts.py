"""What a built model is: its source, size and weights."""

from pathlib import Path

import torch

from torch_conformance.contracts.case import Case
from torch_conformance.core.record import ModelFacts
from torch_conformance.sources.seeding import SEEDED
from torch_conformance.sources.source import LIBRARIES, SAVED_SUFFIX, Source


def facts_of(source: Source, case: Case) -> ModelFacts:
    built = (one for one in case.module.parameters() if not torch.nn.parameter.is_lazy(one))
    return ModelFacts(
        source=_portable(source.spec, source.folder),
        kind=type(case.module).__name__,
        parameters=sum(one.numel() for one in built),
        blocks=_longest_stack(case.module),
        weights=_weights(source, case),
    )


def _portable(spec: str, folder: Path) -> str:
    prefix, name = ("hf:", spec[3:]) if spec.startswith("hf:") else ("", spec)
    path = Path(name)
    if not path.is_absolute():
        return spec
    return f"{prefix}{path.relative_to(folder) if path.is_relative_to(folder) else path.name}"


def _longest_stack(module: torch.nn.Module) -> str | None:
    stacks = [
        (len(one), type(one[0]).__name__)
        for one in module.modules()
        if isinstance(one, torch.nn.ModuleList | torch.nn.Sequential)
        and len(set(map(type, one))) == 1
        and not isinstance(one[0], torch.nn.Sequential)
        and any(one[0].children())
    ]
    if not stacks:
        return None
    kind = max(stacks)[1]
    return f"{sum(count for count, name in stacks if name == kind)} x {kind}"


def _weights(source: Source, case: Case) -> str:
    layers = list(case.module.modules())
    if case.made_up_weights:
        return f"seeded: {case.made_up_weights}"
    if any(layer in SEEDED for layer in layers):
        return "seeded"
    if source.spec.partition(":")[0] in LIBRARIES:
        return "pretrained"
    if source.spec.endswith(SAVED_SUFFIX):
        return "from the file"
    # transformers notes on a model where it was loaded from.
    if origin := next(filter(None, (vars(layer).get("name_or_path") for layer in layers)), None):
        return f"from {_portable(str(origin), source.folder)}"
    return "set by its function"
