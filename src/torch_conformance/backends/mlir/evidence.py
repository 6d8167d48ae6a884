"""A torch-mlir cell as IR and commands for a bug report."""

import re
from collections.abc import Sequence
from pathlib import Path

from torch_conformance.backends.mlir import lowering


def evidence(folder: Path, commands: Sequence[str], dialect: str) -> dict[str, str]:
    """The IR before each step as text, and the commands that take it, the failing one last."""
    files = {}
    for name in (lowering.IMPORTED_FILE, lowering.TORCH_FILE, f"{dialect}.mlirbc"):
        if (folder / name).exists():
            # The tools disagree on the custom syntax of the backend dialects.
            generic = name.startswith(dialect)
            text = lowering.load(folder / name).operation.get_asm(print_generic_op_form=generic)
            files[name.removesuffix("bc")] = text
    names = "|".join(map(re.escape, files))
    steps = [re.subn(rf"\b({names})bc\b", r"\1", command) for command in commands if files]
    if lines := [line for line, count in steps if count]:
        files["commands.sh"] = "\n".join(lines) + "\n"
    return files
