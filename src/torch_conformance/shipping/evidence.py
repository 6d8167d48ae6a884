"""evidence.json, which `ship` writes. Stored by users: add fields with defaults, never remove."""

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
    #: A size that varies has a name, or is a sum or product of the inputs' dimensions.
    shape: list[int | str | None] | None = None


class Signature(Record):
    """What the artifact takes and returns, in its order. run.py refuses all other inputs."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    #: The smallest and largest size of each dynamic dimension. None is no limit.
    ranges: dict[str, tuple[int, int | None]] = {}
    #: The least and greatest value of the inputs that declare them.
    values: dict[str, tuple[int | float | None, int | float | None]] | None = None
    #: The outputs that a recipe makes negative to refuse a call, each with the reason.
    checks: dict[str, str] = {}
    #: The model's inputs that the artifact does not take, and those that the model writes to.
    unused: list[str] = []
    written: list[str] = []
    #: For an input, the output of the call before that it is to be given.
    feedback: dict[str, str] = {}

    @property
    def varies(self) -> bool:
        return any(isinstance(size, str) for one in self.inputs for size in one.shape or ())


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
    #: What `--size` said.
    sizes: dict[str, tuple[int, int | None]] = {}
    #: Of a model in parts: which this is, and the others, each in a folder of its name.
    part: str = ""
    parts: list[str] = []
    #: Whether the model's `check_folder` has tried the folder as a whole.
    folder_checked: bool = False
    #: False where the file could only be emulated, or not even that.
    executed: bool = False
    not_verified: list[str] = []
    sha256: dict[str, str] = {}
    versions: dict[str, str] = {}
    recipes: list[AppliedRecipe] = []
    signature: Signature
    inputs_tried: list[InputSet] = []
    test_vectors: list[Vector] = []
    #: Written by 0.1. Test vectors now hold their own limits.
    tolerance: dict[str, float] = {}
    #: What run.py gives to the runtime.
    settings: dict[str, Any] = {}
    #: The route, its status and the errors seen, as in a run's results.
    result: Result | None = None

    def write(self, folder: Path) -> None:
        text = self.model_dump_json(by_alias=True, indent=2)
        (folder / EVIDENCE).write_text(f"{text}\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Evidence":
        return cls.model_validate_json((folder / EVIDENCE).read_bytes())
