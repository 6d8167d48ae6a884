"""Watching a job's memory.

It is measured, and not limited with setrlimit: CUDA and the compilers map far more than they use.
"""

import contextlib

import psutil

from torch_conformance.core import host
from torch_conformance.core.vocabulary import Failure

#: The share of the machine's memory that must stay free.
RESERVE = 0.08


def resident_bytes(process: psutil.Process, children: list[psutil.Process], cap: int) -> int:
    total = sum(_size(member, "rss") for member in (process, *children))
    if total > cap and children:
        # Forks share their parent's pages. Telling those apart is slow, so do it only now.
        return _size(process, "rss") + sum(_size(child, "uss") for child in children)
    return total


def reason_to_kill(used: int, cap: int, workers: int) -> tuple[str, Failure] | None:
    """Why a job that uses this much must be killed, if it must."""
    if used > cap:
        return f"exceeded the memory cap of {cap / (1 << 30):.3g} GiB", Failure.MEMORY_CAP
    # Caps may add up to more than there is. When it runs short, whoever is over their share goes.
    total = host.memory_bytes()
    if used > total * (1 - 2 * RESERVE) / workers / 2 and host.free_bytes() < total * RESERVE:
        return (
            "exceeded its share of memory while the machine was running out",
            Failure.OUT_OF_MEMORY,
        )
    return None


def _size(process: psutil.Process, kind: str) -> int:
    with contextlib.suppress(psutil.Error):
        return int(process.memory_full_info().uss if kind == "uss" else process.memory_info().rss)
    return 0
