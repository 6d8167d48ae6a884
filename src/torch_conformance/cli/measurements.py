"""The table that `--measure` prints."""

import math
from collections.abc import Sequence

from rich import box, filesize
from rich.table import Column, Table

from torch_conformance.core.record import Result

_HEADINGS = ("latency", "spread", "eager", "load", "memory", "size", "error")


def measurement_table(results: Sequence[Result]) -> Table | None:
    """A row for each measured route, the fastest of each model first."""
    measured = [(result, result.measurements) for result in results if result.measurements]
    if not measured:
        return None
    measured.sort(key=lambda pair: (pair[0].model, pair[1].latency_seconds or math.inf))
    threads = max(figures.threads for _, figures in measured)
    table = Table(
        "route",
        *(Column(heading, justify="right") for heading in _HEADINGS),
        "",
        box=box.SIMPLE_HEAD,
        caption=f"Threads: {threads}. Error: relative L2, against the model in float32.",
        caption_justify="left",
    )
    for result, figures in measured:
        times = (
            figures.latency_seconds,
            figures.latency_spread_seconds,
            figures.eager_latency_seconds,
            figures.load_seconds,
        )
        sizes = (figures.runtime_memory_bytes, figures.artifact_bytes)
        table.add_row(
            result.cell,
            *("-" if seconds is None else _duration(seconds) for seconds in times),
            *("-" if size is None else filesize.decimal(size) for size in sizes),
            "-" if figures.float32_relative_l2 is None else f"{figures.float32_relative_l2:.0e}",
            figures.note or "",
        )
    return table


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
