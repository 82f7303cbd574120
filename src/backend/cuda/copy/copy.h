#pragma once

#include "backend/cuda/gpu_stream.h"
#include "core/problems/copy.h"
#include "core/strided_copy.h"

namespace foothill::cuda {

// As MergeAxes, with every element aligned to its size.
StridedCopy AlignedCopy(const TensorView& to, const TensorView& from, int64_t widest_element);

// For a kernel that needs a copy on the way.
void RunCopy(const CopyProblem& problem, const GpuStream& stream);

}  // namespace foothill::cuda
