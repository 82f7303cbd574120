#include "backend/cuda/tile/token_map.h"

#include <array>
#include <limits>

#include "backend/cuda/gpu_stream.h"
#include "backend/cuda/tile/swizzle.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

constexpr int64_t kFeatureBytes = 2;

bool IsMapAxis(int64_t size, int64_t stride) { return size > 1 && stride != 0; }

}  // namespace

bool CanMapTokens(const HeadsView& view, const ViewShape& shape) {
  const auto fits = [](int64_t size, int64_t stride) {
    return !IsMapAxis(size, stride) || (stride > 0 && stride < (int64_t{1} << 40) / kFeatureBytes);
  };
  constexpr int64_t kMost =
      std::numeric_limits<int32_t>::max() - swizzle::kRows;  // also keeps the base near the tensor
  return view.token_stride > 0 && view.token_stride < kMost && shape.tokens < kMost &&
         fits(shape.heads, view.head_stride) && fits(shape.sequences, view.sequence_stride);
}

TokenMap MapTokens(const HeadsView& view, const ViewShape& shape, int window_rows) {
  static const auto encode = FOOTHILL_DRIVER_CALL(cuTensorMapEncodeTiled);
  const bool by_sequence = IsMapAxis(shape.sequences, view.sequence_stride);
  const bool by_head = IsMapAxis(shape.heads, view.head_stride);
  const auto unsigned64 = [](auto... values) { return std::array{static_cast<cuuint64_t>(values)...}; };
  const int64_t token_bytes = kFeatureBytes * view.token_stride;
  const auto sizes = unsigned64(shape.features, window_rows, shape.tokens + 1, by_head ? shape.heads : 1,
                                by_sequence ? shape.sequences : 1);
  const auto strides = unsigned64(token_bytes, token_bytes, by_head ? kFeatureBytes * view.head_stride : token_bytes,
                                  by_sequence ? kFeatureBytes * view.sequence_stride : token_bytes);
  const std::array<cuuint32_t, 5> box{swizzle::kBoxFeatures, static_cast<cuuint32_t>(window_rows), 1, 1, 1};
  const std::array<cuuint32_t, 5> element_steps{1, 1, 1, 1, 1};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it points outside the tensor
  void* const base = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(view.data) - window_rows * token_bytes);

  TokenMap tokens{.map = {}, .sequence_step = by_sequence ? 1 : 0, .head_step = by_head ? 1 : 0};
  const CUresult result =
      encode(&tokens.map, CU_TENSOR_MAP_DATA_TYPE_UINT16, sizes.size(), base, sizes.data(), strides.data(), box.data(),
             element_steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    Fail(Fault::kKernelFailed,
         "the NVIDIA driver refuses a tensor map with error {}: FOOTHILL_CUDA_ATTENTION=mma needs none",
         static_cast<int>(result));
  }
  return tokens;
}

}  // namespace foothill::cuda
