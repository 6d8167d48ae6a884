"""What this machine has, found out without importing any of it."""

import functools
import importlib.metadata
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

OS = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


@dataclass(frozen=True)
class Package:
    """A distribution that an exporter or backend needs, and the extra that brings it."""

    name: str
    extra: str | None = None
    #: Other distributions that provide the same import, such as a GPU build.
    alternatives: tuple[str, ...] = ()

    def version(self) -> str | None:
        versions = map(installed_version, (self.name, *self.alternatives))
        return next((version for version in versions if version), None)

    def remedy(self) -> str:
        return f'pip install ".[{self.extra}]"' if self.extra else f"pip install {self.name}"


TORCH = Package("torch", "torch")
MODEL_LIBRARIES = tuple(Package(name, "models") for name in ("torchvision", "transformers", "timm"))


@functools.cache
def installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def versions_of(packages: Iterable[Package]) -> dict[str, str]:
    return {package.name: version for package in packages if (version := package.version())}


def missing_packages(user: str, packages: Iterable[Package]) -> str | None:
    """Say which of `packages` that `user` needs are absent, and how to get them."""
    absent = [package for package in packages if package.version() is None]
    if not absent:
        return None
    return f"{user} needs {', '.join(package.name for package in absent)}: {absent[-1].remedy()}"


@functools.cache
def gpus() -> tuple[str, ...]:
    """Each NVIDIA GPU's name and driver version."""
    if shutil.which("nvidia-smi") is None:
        return ()
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return tuple(answer.stdout.splitlines()) if answer.returncode == 0 else ()


def missing_device(device: str) -> str | None:
    if device == "cuda" and not gpus():
        return "cuda needs an NVIDIA GPU and its driver, and nvidia-smi reports none on this host"
    return None


def cores() -> int:
    """Those that this process may use, which in a container are not all of the machine's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def sensible_workers() -> int:
    """One for each core, where each can have the 3 GiB that a small cell's processes take."""
    return max(1, min(cores(), memory_bytes() // (3 << 30)))


@functools.cache
def memory_bytes() -> int:
    """The machine's memory, or the container's limit where that is lower."""
    total: int = psutil.virtual_memory().total
    cgroup = Path("/sys/fs/cgroup/memory.max")
    limit = cgroup.read_text().strip() if cgroup.exists() else "max"
    return total if limit == "max" else min(total, int(limit))


def free_bytes() -> int:
    """What can still be had without swapping, inside the container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    if memory_bytes() == psutil.virtual_memory().total:
        return free
    usage = dict(
        line.split() for line in Path("/sys/fs/cgroup/memory.stat").read_text().splitlines()
    )
    return min(free, memory_bytes() - int(usage["anon"]) - int(usage["shmem"]))
