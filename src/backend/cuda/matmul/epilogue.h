#pragma once

#include <cuda_runtime.h>

#include <array>

#include "backend/cuda/tile/bias_rows.h"
#include "core/problems/matmul.h"

namespace foothill::cuda {

// The end of a MatmulProblem, from its products. Strides count elements.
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

}  // namespace foothill::cuda
