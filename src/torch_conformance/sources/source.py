"""The ways to name a model."""

from dataclasses import dataclass
from pathlib import Path

from torch_conformance.sources.case import Case, as_case
from torch_conformance.sources.python import anchor_function, load_function


@dataclass(frozen=True)
class Source:
    #: With any path in it made absolute.
    spec: str
    #: The working folder while the model is built, and where a module's name is looked up first.
    folder: Path
    trust_remote_code: bool = False

    def load(self) -> Case:
        """Build the model. Only a worker calls this."""
        return as_case(load_function(self.spec)())


def name_source(spec: str, folder: Path, *, trust_remote_code: bool = False) -> Source:
    """Check `spec` without importing anything. Raises ValueError, with the text for the user."""
    return Source(anchor_function(spec, folder), folder.resolve(), trust_remote_code)
