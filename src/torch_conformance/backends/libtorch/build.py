"""The C++ runner, compiled once for each torch and kept in the user's cache folder."""

import hashlib
import os
import platform
import sys
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from torch_conformance.backends.native import compiler
from torch_conformance.contracts.job import Job

SOURCE = Path(__file__).with_name("runner.cpp")
_MACOS = sys.platform == "darwin"


def _torch_folder() -> Path:
    import torch

    return Path(torch.__file__).parent


def runner_folder() -> Path:
    """Environments with the same torch share it: nothing in it names torch's own folder."""
    import torch

    recipe = (torch.version.git_version, torch.compiled_with_cxx11_abi(), platform.machine())
    build = repr(recipe).encode() + SOURCE.read_bytes() + Path(__file__).read_bytes()
    name = f"{torch.__version__}-{hashlib.sha256(build).hexdigest()[:12]}"
    return platformdirs.user_cache_path("torch-conformance") / "libtorch" / name


def built_runner() -> Path:
    folder = runner_folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "runner").is_file():
            folder.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                # The runner goes last, so a build that is killed halfway is never taken for one.
                for file in _compile(Path(scratch)):
                    file.replace(folder / file.name)
    return folder / "runner"


def library_path(runner: Path) -> dict[str, str]:
    """The environment variable through which `runner` finds LibTorch."""
    name = "DYLD_LIBRARY_PATH" if _MACOS else "LD_LIBRARY_PATH"
    folders = [runner.parent, _torch_folder() / "lib", os.environ.get(name)]
    return {name: os.pathsep.join(map(str, filter(None, folders)))}


def _compile(folder: Path) -> list[Path]:
    import torch

    job = Job(folder)
    # Op libraries from wheels, torchvision's among them, link to libtorch_python without using
    # it. An empty one lets them load, and keeps Python out of the process.
    stand_in = folder / f"libtorch_python.{'dylib' if _MACOS else 'so'}"
    job.run_tool([*compiler(), "-shared", "-x", "c++", os.devnull, "-o", stand_in])
    runner = folder / "runner"
    job.run_tool(
        [
            *compiler(),
            "-std=c++20",
            "-O0",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            f"-I{_torch_folder() / 'include'}",
            SOURCE,
            f"-L{_torch_folder() / 'lib'}",
            *("-ltorch_cpu", "-lc10", "-ldl", "-pthread"),
            *("-o", runner),
        ]
    )
    return [stand_in, runner]
