#pragma once

#include <cuda_runtime.h>

#include "core/strided_copy.h"

namespace foothill::cuda {

inline constexpr int64_t kWidestAccess = 16;

// The views must not overlap, and the elements are at most kWidestAccess bytes.
cudaError_t LaunchCopy(const StridedCopy& copy, cudaStream_t stream);

}  // namespace foothill::cuda
