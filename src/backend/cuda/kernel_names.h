#pragma once

#include "backend/cuda/gpu_stream.h"
#include "core/error.h"

namespace foothill::cuda {

inline constexpr const char* kFmaKernel = "cuda_fma";
inline constexpr const char* kMmaKernel = "cuda_mma";
inline constexpr const char* kWgmmaKernel = "cuda_wgmma";

inline void CheckMultiplies(DType type) {
  if (IsHalf(type) || type == DType::kInt8) return;
  Fail(Fault::kUnsupported, "the CUDA backend does not multiply {} tensors; the CPU backend does", NameOf(type));
}

}  // namespace foothill::cuda
