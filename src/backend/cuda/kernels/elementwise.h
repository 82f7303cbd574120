// The small kernels that treat each element by itself.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dtype.h"
#include "core/matmul_problem.h"
#include "core/reduce_problem.h"

namespace foothill::cuda {

// Sends whole words as kernel parameters: unlike a copy from pageable memory, that never waits for the stream.
cudaError_t LaunchUpload(std::byte* to, std::span<const std::byte> from, cudaStream_t stream);

// Among float32, float16 and bfloat16.
struct Conversion {
  std::byte* to;
  DType to_type;
  const std::byte* from;
  DType from_type;
  int64_t count;
};
cudaError_t LaunchConversion(const Conversion& conversion, cudaStream_t stream);

// [batch, columns], or none. Strides count elements, here and below.
struct BiasRows {
  const std::byte* data = nullptr;
  DType type = DType::kFloat32;
  int64_t batch_stride = 0;
  int64_t column_stride = 0;
};

inline BiasRows BiasRowsOf(const std::optional<TensorView>& bias) {
  return bias ? BiasRows{bias->data, bias->type, bias->strides[0], bias->strides[1]} : BiasRows{};
}

// The end of a MatmulProblem, from its products.
struct Epilogue {
  struct Output {
    std::byte* data = nullptr;
    std::array<int64_t, 5> strides{};
  };

  const float* products;  // contiguous
  std::array<int64_t, 5> shape;
  DType type;
  BiasRows bias;
  Activation activation;
  Output output;
  Output preactivation;  // optional
};
cudaError_t LaunchEpilogue(const Epilogue& epilogue, cudaStream_t stream);

struct Reduction {
  struct Rows {
    std::byte* data;
    int64_t batch_stride;
    int64_t row_stride;
  };
  static constexpr size_t kNearSources = 32;

  ReduceOp op;
  DType type;
  std::array<int64_t, 3> shape;
  BiasRows bias;
  Rows output;
  int sources;
  std::array<Rows, kNearSources> near;
  const Rows* far;  // the other sources, in device memory
};
cudaError_t LaunchReduction(const Reduction& reduction, cudaStream_t stream);

}  // namespace foothill::cuda
