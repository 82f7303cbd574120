#pragma once

#include "backend/cuda/gpu_stream.h"
#include "core/problems/copy.h"

namespace foothill::cuda {

// For a kernel that needs a copy on the way.
void RunCopy(const CopyProblem& problem, const GpuStream& stream);

}  // namespace foothill::cuda
