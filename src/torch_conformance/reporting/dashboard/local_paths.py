"""Taking a runner's paths out of what is published. They name its user and its projects."""

import io
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from typing import Any

from torch_conformance.core.record import Result
from torch_conformance.reporting.runs.run import Run, RunHeader
from torch_conformance.reporting.runs.suites import folder_name, suite_name

#: An ONNX node is named like a path, so a path is known by where it starts, or by its ending.
_ROOTS = (
    "home|root|Users|Volumes|Library|private|tmp|var|opt|usr|mnt|media|srv|data|scratch|nix"
    "|work|workspace|__w|github|builds"
)
_IS_FILE = re.compile(r"/.*/.*\.(?:pyc?|cpp|cc|hpp|h|so|dylib|mlir|mlirbc|onnx|pt2?|yaml|json)$")
_PART = r"""/[^\x00-\x20\x7f/\\'"`:;,()<>\[\]{}|=*]+"""
#: In text, no word and no `#!` comes right before a path. A flag or an escaped line break may.
_START = r"(?:(?<![\w.~/!-])|(?<=file://)|(?<=\s-[A-Za-z])|(?<=\\[nrt]))"
_PACKAGE = re.compile(r".*(?:-packages/|/(?=torch_conformance/))(.*)")


class LocalPaths:
    """Those of one run. What stays of a path is its place in a package or suite, or its name."""

    def __init__(self, header: RunHeader) -> None:
        self._suite_folders = [one for one in header.suite_folders if one != "/"]
        folders = {*header.suite_folders, *header.other_folders} - {"/"}
        # The folders that the run recorded may have spaces in their names.
        known = [re.escape(one) for one in sorted(folders, key=len, reverse=True)]
        start = "|".join([*(rf"{one}(?![\w.-])" for one in known), rf"/(?:{_ROOTS})(?=/)"])
        self._is_local = re.compile(rf"{start}|.*-packages/")
        self._folders = folders
        path = rf"(?:{start}|{_PART})(?:{_PART})*"
        self._in_text, self._in_binary = re.compile(rf"(?=/){_START}{path}"), re.compile(path)

    def out_of_text(self, text: str) -> str:
        return self._in_text.sub(self._shortened, text) if "/" in text else text

    def out_of_binary(self, content: bytes) -> bytes | None:
        """Each path keeps its length, so the file stays valid. None where that cannot be done."""
        if zipfile.is_zipfile(io.BytesIO(content)):
            # Its checksums would no longer hold.
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = map(archive.read, archive.namelist())
                return content if all(self.out_of_binary(one) == one for one in members) else None
            return None
        text = content.decode(errors="surrogateescape")
        return self._in_binary.sub(self._masked, text).encode(errors="surrogateescape")

    def out_of(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.out_of(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(self.out_of, value))
        return self.out_of_text(value) if type(value) is str else value

    def _shortened(self, found: re.Match[str]) -> str:
        path = found[0]
        if not (self._is_local.match(path) or _IS_FILE.match(path)):
            return path
        place = self._place(path)
        return f".../{self._name(path)}" if place is None else place or "."

    def _masked(self, found: re.Match[str]) -> str:
        path = found[0]
        if not self._is_local.match(path):
            return path
        kept = self._place(path) or self._name(path)
        hidden = path.removesuffix(kept).encode(errors="surrogateescape")
        return "_" * len(hidden) + kept

    def _place(self, path: str) -> str | None:
        if installed := _PACKAGE.match(path):
            return installed[1]
        inside = (one for one in self._suite_folders if f"{path}/".startswith(f"{one}/"))
        return next((path[len(folder) + 1 :] for folder in inside), None)

    def _name(self, path: str) -> str:
        """The last part of a home folder is its user's name."""
        is_home = path in self._folders or re.fullmatch("/(home|Users)/[^/]*", path)
        return "" if is_home else path.rpartition("/")[2]


def without_local_paths(run: Run) -> Run:
    """Its records. Its files are cleaned as they are copied."""
    paths, header = LocalPaths(run.header), run.header
    clean: dict[str, Any] = {"suite_folders": [], "other_folders": []}
    clean["recipes"] = paths.out_of(header.recipes)
    if paths.out_of_text(header.matrix) != header.matrix or header.matrix.startswith("/"):
        clean |= {"matrix": suite_name(header.matrix), "suite_folder": folder_name(header)}

    def cleaned(result: Result) -> Result:
        # Few results have a path, and one search is far quicker than one for each field.
        if paths.out_of_text(line := result.to_json()) == line:
            return result
        return Result.model_validate(paths.out_of(result.model_dump()))

    return replace(
        run,
        header=header.model_copy(update=clean),
        results=list(map(cleaned, run.results)),
        original=run,
    )
