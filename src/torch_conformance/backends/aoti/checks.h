// Compiled into a shipped package. AOTInductor's own checks run only if the caller sets an
// environment variable, and without them the code reads any input as if it were the example.

#include <torch/csrc/inductor/aoti_runtime/utils.h>

#include <cmath>
#include <stdexcept>

namespace input_checks {

using torch::aot_inductor::RAIIAtenTensorHandle;

inline void require(bool holds, const char* message) {
  if (!holds) throw std::runtime_error(message);
}

inline int64_t size(AtenTensorHandle tensor, int64_t axis) {
  int64_t result;
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_size(tensor, axis, &result));
  return result;
}

inline void check_form(AtenTensorHandle tensor, int64_t rank, int32_t dtype, const char* message) {
  int64_t its_rank;
  int32_t its_dtype;
  bool is_contiguous;
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_dim(tensor, &its_rank));
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_dtype(tensor, &its_dtype));
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_is_contiguous(tensor, &is_contiguous));
  require(its_rank == rank && its_dtype == dtype && is_contiguous, message);
}

inline void check_size(
    AtenTensorHandle tensor, int64_t axis, int64_t smallest, int64_t largest, const char* message) {
  require(smallest <= size(tensor, axis) && size(tensor, axis) <= largest, message);
}

// Through a copy in doubles on the CPU, which serves every type and device.
inline void check_values(
    AtenTensorHandle tensor, double least, double greatest, const char* message) {
  int64_t rank, count, *sizes, *strides;
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_dim(tensor, &rank));
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_numel(tensor, &count));
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_sizes(tensor, &sizes));
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_get_strides(tensor, &strides));
  AtenTensorHandle handle;
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_empty_strided(
      rank, sizes, strides, aoti_torch_dtype_float64(), aoti_torch_device_type_cpu(), 0, &handle));
  const RAIIAtenTensorHandle copy(handle);
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_copy_(copy, tensor, 0));
  const auto* values = static_cast<const double*>(copy.data_ptr());
  for (int64_t i = 0; i < count; ++i) require(least <= values[i] && values[i] <= greatest, message);
}

}  // namespace input_checks
