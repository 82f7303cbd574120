#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#include "core/dtype.h"

namespace foothill::cuda {

// Among float32, float16 and bfloat16.
struct Conversion {
  std::byte* to;
  DType to_type;
  const std::byte* from;
  DType from_type;
  int64_t count;
};
cudaError_t LaunchConversion(const Conversion& conversion, cudaStream_t stream);

}  // namespace foothill::cuda
