// main MODEL [LIBRARY]...: makes the calls in calls.pt, and writes the last result to outputs.pt.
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
