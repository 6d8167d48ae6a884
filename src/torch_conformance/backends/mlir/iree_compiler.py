"""Where IREE's compiler is. The fork server imports this once.

The `iree-compile` command is a Python launcher. It takes a quarter of a second each time, and
hides from the cache which compiler it starts: the wheel's, or one on IREE_TOOL_PATH.
"""

import subprocess
import sys
from pathlib import Path

# In another process, so that IREE's MLIR is not loaded beside torch-mlir's.
_ASK = "from iree.compiler.tools import binaries; print(binaries.find_tool('iree-compile'))"
EXECUTABLE = Path(subprocess.check_output([sys.executable, "-Pc", _ASK], text=True).strip())
