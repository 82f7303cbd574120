#pragma once

#include <cuda_runtime.h>

#include <array>

#include "backend/cuda/tile/bias_rows.h"
#include "core/problems/combine.h"

namespace foothill::cuda {

// A CombineProblem as plain data. Strides count elements.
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
