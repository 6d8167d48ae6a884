"""What exporters and backends have in common."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from torch_conformance.core.host import Package


class Options(BaseModel):
    """Subclass this to declare the options that matrix.yaml and recipes may set."""

    model_config = ConfigDict(extra="forbid")


class Component:
    """Its module must import without torch: cells are listed by reading these attributes."""

    #: One line for `conformance doctor`.
    summary: ClassVar[str] = ""
    #: Without these the cell is `unavailable`. Their versions go into the result.
    requires: ClassVar[tuple[Package, ...]] = ()
    #: Modules worth importing once for all cells. They must start no thread and no CUDA context.
    preload: ClassVar[tuple[str, ...]] = ()
    options_type: ClassVar[type[Options]] = Options
    #: The options that switch its optimizer off, with which the op suite tells where a fault is.
    without_optimizer: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.options_type() if options is None else options

    def packages(self) -> tuple[Package, ...]:
        """`requires`, for a component whose needs depend on its options."""
        return self.requires

    def environment(self) -> dict[str, str]:
        """Variables to set before Python starts, such as a PYTHONPATH to another build."""
        return {}

    def missing(self, device: str) -> str | None:
        """What else this host lacks, and how to get it. Must be quick, and import no torch."""
        return None

    def lacking_op(self, message: str) -> str | None:
        """The overload, as `aten.mode.default`, if this refusal holds whatever its arguments."""
        return None
