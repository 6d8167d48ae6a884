"""Arm's Vela compiler as a stage of its own, and the figures that it reports."""

import contextlib
import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

from executorch.backends.arm.arm_vela import VelaCompileResult, vela_compile
from executorch.backends.arm.ethosu import backend

from torch_conformance.contracts.job import Job, ToolFailure
from torch_conformance.core.messages import describe, diagnostic_line, mentions_error

logger = logging.getLogger(__name__)

_PLACED = re.compile(r"^(CPU|NPU) operators = (\d+)", re.MULTILINE)
#: The columns of Vela's summary, in KiB. Its "on-chip flash" stands for constants kept in SRAM.
_CONSTANT_MEMORY = {
    "on_chip_flash_memory_used": "sram_bytes",
    "off_chip_flash_memory_used": "flash_bytes",
    "dram_memory_used": "dram_bytes",
}


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """ExecuTorch calls Vela while it lowers. Inside this, each delegate keeps its TOSA instead."""
    with mock.patch.object(backend, "vela_compile", lambda tosa, *_, **__: VelaCompileResult(tosa)):
        yield


def compile_all(files: Sequence[Path], flags: Sequence[str], job: Job) -> list[bytes]:
    """The delegate's bytes for each TOSA file."""
    streams, total, working = [], Counter[str](), 0
    for file in files:
        job.record_command(["vela", *flags, file])
        stream, figures = _compile(file, flags)
        streams.append(stream)
        # The parts run one after another, so they share the working memory.
        working = max(working, figures.pop("working_bytes"))
        total.update(figures)
    total["sram_bytes"] += working
    for figure in total.items():
        job.report("resources", figure)
    return streams


def _compile(file: Path, flags: Sequence[str]) -> tuple[bytes, Counter[str]]:
    work = file.with_suffix(".vela")
    work.mkdir(exist_ok=True)
    output = io.StringIO()
    try:
        # ExecuTorch splits Vela's arguments at spaces, so the folder must not be among them.
        with contextlib.chdir(work), contextlib.redirect_stdout(output):
            result = vela_compile(file.read_bytes(), list(flags), intermediate_path=".")
    except Exception as error:
        said = output.getvalue()
        cause = diagnostic_line(said) if mentions_error(said) else describe(error)
        raise ToolFailure(f"vela: {cause}", said) from error
    finally:
        logger.info("%s", output.getvalue())
    figures = Counter[str]()
    for place, count in _PLACED.findall(output.getvalue()):
        figures[f"{place.lower()}_operators"] = int(count)
    if figures["cpu_operators"]:
        count = figures["cpu_operators"]
        raise ToolFailure(f"vela: {count} operators cannot run on the NPU", output.getvalue())
    (summary,) = work.glob("output/*_summary_*.csv")
    (row,) = csv.DictReader(summary.read_text(encoding="utf-8").splitlines())
    figures["working_bytes"] = round(1024 * float(row["sram_memory_used"]))
    for column, name in _CONSTANT_MEMORY.items():
        figures[name] += round(1024 * float(row[column]))
    return result.processed_bytes, figures
