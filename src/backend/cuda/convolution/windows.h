#pragma once

#include <cuda_runtime.h>

#include <array>

#include "backend/cuda/tile/bias_rows.h"
#include "core/problems/convolution.h"

namespace foothill::cuda {

// Strides count elements.
template <size_t kRank>
struct WindowsTensor {
  std::byte* data;
  DType type;
  std::array<int64_t, kRank> shape;
  std::array<int64_t, kRank> strides;
  int64_t lines;  // along the last axis
};

// An UnfoldProblem or a FoldProblem.
struct WindowsMove {
  WindowsTensor<5> image;
  WindowsTensor<8> windows;
  std::array<Sliding, SlidingWindows::kAxes> sliding;
  BiasRows bias;  // whose batch is the channels
};

cudaError_t LaunchUnfold(const WindowsMove& move, cudaStream_t stream);
cudaError_t LaunchFold(const WindowsMove& move, cudaStream_t stream);

}  // namespace foothill::cuda
