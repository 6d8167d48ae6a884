"""The usual way to isolate cells: pytest, with a fresh Python for each. speed.py runs this."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("cell", os.environ["BENCHMARK_CELLS"].split())
def test_cell(cell):
    subprocess.run([sys.executable, Path(__file__).with_name("plain_loop.py"), cell], check=True)
