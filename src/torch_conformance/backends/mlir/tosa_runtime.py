"""Runs a TOSA flatbuffer on Arm's reference model, from the package tosa-tools."""

import json
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from flatbuffers.table import Table

#: These numbers are from tosa.fbs: the values of DType, and the positions of fields.
NUMPY_TYPES = {1: "bool", 3: "int8", 4: "int16", 5: "int32", 6: "int64", 7: "float32"}
NUMPY_TYPES |= {8: "float16", 9: "bfloat16", 17: "int64"}
REGIONS, BLOCKS, OPERATORS, TENSORS, INPUTS, OUTPUTS, NAME, TYPE = 1, 1, 1, 2, 3, 4, 0, 2


def field(table: Any, position: int) -> int:
    """Where a field of a table is in the file."""
    return int(table.Pos + table.Offset(4 + 2 * position))


def items(table: Any, position: int) -> range:
    """Where each reference in a vector is in the file."""
    offset = table.Offset(4 + 2 * position)
    start, count = (table.Vector(offset), table.VectorLen(offset)) if offset else (0, 0)
    return range(start, start + 4 * count, 4)


def tables(table: Any, position: int) -> list[Any]:
    return [Table(table.Bytes, table.Indirect(at)) for at in items(table, position)]


def main_block(content: bytes | bytearray) -> Any:
    if content[4:8] != b"TOSA":
        raise ValueError("the file is not a TOSA flatbuffer")
    graph = Table(content, int.from_bytes(content[:4], "little"))
    regions = {one.String(field(one, NAME)): one for one in tables(graph, REGIONS)}
    return tables(regions.get(b"main") or next(iter(regions.values())), BLOCKS)[0]


class TosaModel:
    fixed_shapes = True

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path.resolve()
        level = "EIGHTK" if settings["level"] == "8k" else "NONE"
        self.command = ["tosa_reference_model", "--test_desc=desc.json", f"--tosa_level={level}"]
        block = main_block(path.read_bytes())
        self.inputs = [block.String(at).decode() for at in items(block, INPUTS)]
        self.outputs = [block.String(at).decode() for at in items(block, OUTPUTS)]
        self.types = {
            one.String(field(one, NAME)).decode(): NUMPY_TYPES.get(one.Bytes[field(one, TYPE)], "")
            for one in tables(block, TENSORS)
        }
        self.input_types = [self.types[name] for name in self.inputs]

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        tool = shutil.which(self.command[0], path=sysconfig.get_path("scripts")) or self.command[0]
        with tempfile.TemporaryDirectory() as folder:
            self.write_inputs(arrays, Path(folder), str(self.path))
            subprocess.run([tool, *self.command[1:]], cwd=folder, check=True)
            return self.read_outputs(Path(folder))

    def write_inputs(self, arrays: Sequence[Any], folder: Path, model: str) -> None:
        description = {
            "tosa_file": model,
            "ifm_name": self.inputs,
            "ifm_file": [f"input_{index}.npy" for index in range(len(self.inputs))],
            "ofm_name": self.outputs,
            "ofm_file": [f"output_{index}.npy" for index in range(len(self.outputs))],
        }
        (folder / "desc.json").write_text(json.dumps(description, indent=2))
        for file, array in zip(description["ifm_file"], arrays, strict=True):
            np.save(folder / file, np.asarray(array, order="C"))
        for file in description["ofm_file"]:
            (folder / file).unlink(missing_ok=True)

    def read_outputs(self, folder: Path) -> list[Any]:
        arrays = [np.load(folder / f"output_{index}.npy") for index in range(len(self.outputs))]
        return [
            array.view(ml_dtypes.bfloat16) if self.types[name] == "bfloat16" else array
            for name, array in zip(self.outputs, arrays, strict=True)
        ]


Model = TosaModel
