"""Builds a small C++ program and runs a TorchScript file in it, as repro.py does."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def load_in_cpp(exported: str, inputs: Sequence[Any], libraries: list[str], main: str) -> Any:
    """It passes flat tensors, so it calls a scripted model only if that takes nothing else."""
    root = Path(torch.__file__).parent
    build = [*os.environ.get("CXX", "c++").split(), "-x", "c++", "-"]
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    flags = ["-std=c++20", abi, f"-I{root}/include", f"-L{root}/lib", "-ltorch_cpu", "-lc10"]
    subprocess.run([*build, *flags, "-ldl", "-o", "main"], input=main, text=True, check=True)
    # Op libraries from wheels link to libtorch_python without using it.
    subprocess.run([*build, "-shared", "-o", "libtorch_python.so"], input=b"", check=True)
    search = dict.fromkeys(["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"], f"{Path.cwd()}:{root}/lib")
    cuda = ["libtorch_cuda.so"] if any(tensor.is_cuda for tensor in inputs) else []
    calls: list[Any] = []

    def replay() -> None:
        """Each process makes all the calls so far, so that buffers carry over."""
        torch.save(calls, "calls.pt")
        command = ["./main", exported, *cuda, *libraries]
        done = subprocess.run(command, env=os.environ | search, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip() or f"main ended with status {done.returncode}")

    def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        calls.append(tuple(tensor.detach().clone() for tensor in tensors))
        replay()
        leaves = tree_leaves(torch.load("outputs.pt", weights_only=False))
        return [torch.as_tensor(leaf) for leaf in leaves if leaf is not None]

    replay()
    return run
