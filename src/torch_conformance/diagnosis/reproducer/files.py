"""What the worker that cuts a failure down hands to the process that checks the script."""

from dataclasses import dataclass, field

SCRIPT = "repro.py"
ISSUE = "issue.md"
#: The tensors that are too large to stand in the script.
DATA = "repro-data.pt"
#: In the worker's folder, the form of the script that calls this project.
REPLAY = "replay.py"

# What either form of the script prints.
EAGER_OK = "eager PyTorch: ok"
EXPORT_OK = "export: ok"
MISMATCH = "The outputs are not eager's"
GONE = "The outputs are eager's: the bug is gone."


@dataclass(frozen=True)
class Reduced:
    """The smallest program that was found to fail as the cell does."""

    #: What is left of the model, in words.
    summary: str
    #: The tool's one-line diagnostic for that.
    message: str
    #: The backend's own files for a bug report, by name.
    evidence: dict[str, str] = field(default_factory=dict)
    out_of_time: bool = False
