"""A script that builds a small C++ program and runs a TorchScript file in it, for a bug report."""

from collections.abc import Sequence
from pathlib import Path

_SCRIPT = '''\
MAIN = r"""
#include <ATen/Context.h>
#include <dlfcn.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/pickle.h>
#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  for (int i = 2; i < argc; ++i) {
    if (!dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL)) throw std::runtime_error(dlerror());
  }
  at::globalContext().setAllowTF32CuDNN(false);
  c10::NoGradGuard no_grad;
  auto module = torch::jit::load(argv[1]);
  std::ifstream in("calls.pt", std::ios::binary);
  auto calls = torch::jit::pickle_load(std::vector<char>(std::istreambuf_iterator<char>(in), {}));
  for (const auto& call : calls.toListRef()) {
    auto bytes = torch::jit::pickle_save(module.forward(call.toTupleRef().elements().vec()));
    std::ofstream("outputs.pt", std::ios::binary).write(bytes.data(), bytes.size());
  }
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
"""


def load(exported, inputs):
    import os
    import subprocess

    from torch.utils._pytree import tree_leaves

    root = os.path.dirname(torch.__file__)
    compiler = os.environ.get("CXX", "c++").split()
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    flags = ["-std=c++20", abi, f"-I{root}/include", f"-L{root}/lib", "-ltorch_cpu", "-lc10"]
    build = [*compiler, "-x", "c++", "-"]
    subprocess.run([*build, *flags, "-ldl", "-o", "main"], input=MAIN, text=True, check=True)
    # Op libraries from wheels link to libtorch_python without using it.
    subprocess.run([*build, "-shared", "-o", "libtorch_python.so"], input=b"", check=True)
    search = dict.fromkeys(["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"], f"{os.getcwd()}:{root}/lib")
    cuda = ["libtorch_cuda.so"] if any(tensor.is_cuda for tensor in inputs) else []
    calls = []

    def replay():
        """Each process makes all the calls so far, so that buffers carry over."""
        torch.save(calls, "calls.pt")
        command = ["./main", exported, *cuda, *LIBRARIES]
        done = subprocess.run(command, env=os.environ | search, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip() or f"main ended with status {done.returncode}")

    def run(tensors):
        calls.append(tuple(tensor.detach().clone() for tensor in tensors))
        replay()
        leaves = tree_leaves(torch.load("outputs.pt", weights_only=False))
        return [torch.as_tensor(leaf) for leaf in leaves if leaf is not None]

    replay()
    return run
'''


def script(libraries: Sequence[Path]) -> str:
    """It passes flat tensors, so it calls a scripted model only if that takes nothing else."""
    return f"LIBRARIES = {list(map(str, libraries))!r}\n{_SCRIPT}"
