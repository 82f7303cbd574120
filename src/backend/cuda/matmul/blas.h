// Products on cuBLASLt.
#pragma once

#include <optional>

#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda {

// A batch of matrices, each of dense lines that do not overlap. Strides count elements.
struct BlasMatrices {
  // The view is [batch..., rows..., columns]. None unless its strides allow.
  static std::optional<BlasMatrices> Of(const TensorView& view, int64_t batch_rank);

  std::byte* data;
  DType type;
  bool transposed;  // whether the lines are the view's columns
  int64_t length;
  int64_t lines;
  int64_t pitch;
  int64_t batch;
  int64_t batch_stride;
};

// The sides have one type. The output has that or FLOAT, is not transposed, and its matrices lie apart.
struct BlasProduct {
  BlasMatrices left;
  BlasMatrices right;
  BlasMatrices output;
  bool tf32 = false;
  const void* bias = nullptr;  // dense, in the output's type, and one for each column
  int64_t bias_batch_stride = 0;
  bool gelu = false;
};

uint64_t BlasWorkspace();

// False, with nothing launched, if cuBLASLt has no kernel for this.
bool MultiplyOnBlas(const BlasProduct& product, std::byte* workspace, const GpuStream& stream);

}  // namespace foothill::cuda
