"""Stands in for a runtime, since no host has one for Vela's code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


class Model:
    """The file runs on an Ethos-U NPU, or on Arm's Corstone simulator."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        raise NotImplementedError(f"{path.name} runs on an {settings['target']} only")
