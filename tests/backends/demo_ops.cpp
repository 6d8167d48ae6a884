// An op library that goes wrong on demand. It uses torch's C interface, which compiles at once.
#include <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <csignal>

namespace {

// The argument stays on the stack, where it is taken for the result.
void identity(StableIValue*, uint64_t, uint64_t) {}

void segfault(StableIValue*, uint64_t, uint64_t) { std::raise(SIGSEGV); }

void implement(const char* name, const char* device, decltype(identity) kernel) {
  TorchLibraryHandle library;
  aoti_torch_library_init_impl("demo", device, __FILE__, __LINE__, &library);
  aoti_torch_library_impl(library, name, kernel);
}

const bool registered = [] {
  TorchLibraryHandle library;
  aoti_torch_library_init_def("demo", __FILE__, __LINE__, &library);
  aoti_torch_library_def(library, "cpu_only(Tensor x) -> Tensor");
  aoti_torch_library_def(library, "cuda_only(Tensor x) -> Tensor");
  aoti_torch_library_def(library, "segfault(Tensor x) -> Tensor");
  implement("cpu_only", "CPU", identity);
  implement("cuda_only", "CUDA", identity);
  implement("segfault", "CPU", segfault);
  return true;
}();

}  // namespace
