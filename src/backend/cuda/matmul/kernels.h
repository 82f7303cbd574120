// A matmul's own kernels, and its tensors as they see them.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "core/problems/matmul.h"

namespace foothill::cuda {

// A view as lines along its last axis, of which it has fewer than 2^31. Strides count elements, or INT4's nibbles.
struct Lines {
  std::byte* data = nullptr;  // null for none
  DType type = DType::kFloat32;
  int axes = 0;  // before the last
  std::array<uint32_t, 8> counts{};
  std::array<int64_t, 8> strides{};
  int64_t first = 0;  // where the first line starts
  int64_t stride = 0;
  int64_t length = 0;
  int64_t count = 0;
};

// A side of a product. Quantised weights' scales and offsets have lines in the same direction as theirs.
struct Side {
  Lines values;
  Lines scale;
  Lines offset;
  uint32_t group = 0;
  bool along_depth = true;
};

struct Epilogue {
  Lines output;
  Lines preactivation;
  Lines bias;
  Lines scale;  // of an INT8 output
  Lines offset;
  Activation activation = Activation::kNone;
};

// Writes a side's lines as floats of this type, `pitch` apart.
struct Expansion {
  Side from;
  std::byte* to;
  DType type;
  int64_t pitch;
};
cudaError_t LaunchExpansion(const Expansion& expansion, cudaStream_t stream);

struct ProductsToFinish {
  const float* products;  // contiguous
  Epilogue epilogue;
};
cudaError_t LaunchEpilogue(const ProductsToFinish& products, cudaStream_t stream);

// A whole product, which reads its weights in place, once for every four rows.
struct FewRows {
  Lines left;
  Side right;
  Epilogue epilogue;
  int64_t rows;  // of each batch
};
cudaError_t LaunchFewRows(const FewRows& product, cudaStream_t stream);

}  // namespace foothill::cuda
