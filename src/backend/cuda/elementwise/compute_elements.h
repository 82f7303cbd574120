#pragma once

#include <cuda_runtime.h>

#include "core/elementwise_loop.h"

namespace foothill::cuda {

// For a loop that is not empty.
cudaError_t LaunchElementwise(const ElementwiseLoop& loop, cudaStream_t stream);

}  // namespace foothill::cuda
