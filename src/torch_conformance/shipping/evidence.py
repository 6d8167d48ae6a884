"""evidence.json, which `ship` writes. Stored by users: add fields with defaults, never remove."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from torch_conformance.core.record import Result
from torch_conformance.core.stored import Record

EVIDENCE = "evidence.json"


class Tensor(Record):
    """An input or output of the artifact."""

    #: The model's own. A format that takes only identifiers has underscores for its dots.
    name: str
    dtype: str | None = None
    #: An input has the name of each dynamic dimension. An output has None where its size varied.
    shape: list[int | str | None] | None = None


class Signature(Record):
    """What the artifact takes and returns, in its order."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    #: The smallest and largest size of the dynamic dimensions that have a range.
    ranges: dict[str, tuple[int, int | None]] = {}
    #: For an input, the output of the call before that it is to be given.
    feedback: dict[str, str] = {}


class InputSet(Record):
    label: str
    shapes: dict[str, list[int]]


class Vector(Record):
    file: str
    label: str
    #: For each value to expect, what computed it.
    expected_from: dict[str, Literal["eager", "artifact"]]


class AppliedRecipe(Record):
    name: str
    #: What it does, and what it assumes and costs.
    explanation: str


class Evidence(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    #: The file or package that the runtime opens. All paths are relative to the folder.
    artifact: str
    source: str = ""
    #: False where the file could only be emulated, or not even that.
    executed: bool = False
    not_verified: list[str] = []
    sha256: dict[str, str] = {}
    versions: dict[str, str] = {}
    recipes: list[AppliedRecipe] = []
    signature: Signature
    inputs_tried: list[InputSet] = []
    test_vectors: list[Vector] = []
    #: What run.py applies to the test vectors, and what it gives to the runtime.
    tolerance: dict[str, float] = {}
    settings: dict[str, Any] = {}
    #: The route, its status and the errors seen, as in a run's results.
    result: Result | None = None

    def write(self, folder: Path) -> None:
        text = self.model_dump_json(by_alias=True, indent=2)
        (folder / EVIDENCE).write_text(f"{text}\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Evidence":
        return cls.model_validate_json((folder / EVIDENCE).read_bytes())


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
