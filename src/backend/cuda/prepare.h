// This backend's part of Backend::Prepare: one function for each problem, in the folder of its family.
#pragma once

#include "backend/cuda/gpu_stream.h"
#include "backend/kernel.h"

namespace foothill::cuda {

using Prepared = PreparedOn<GpuStream>;

Prepared Prepare(AttentionProblem problem);
Prepared Prepare(AttentionGradProblem problem);
Prepared Prepare(ClearProblem problem);
Prepared Prepare(CombineProblem problem);
Prepared Prepare(ConvertProblem problem);
Prepared Prepare(CopyProblem problem);
Prepared Prepare(ElementwiseProblem problem);
Prepared Prepare(IndexProblem problem);
Prepared Prepare(FoldProblem problem);
Prepared Prepare(UnfoldProblem problem);
Prepared Prepare(MatmulProblem problem);

// The problems on rows own no memory, so there is nothing to move.
Prepared Prepare(const GateProblem& problem);
Prepared Prepare(const NormProblem& problem);
Prepared Prepare(const PoolProblem& problem);
Prepared Prepare(const ReduceProblem& problem);
Prepared Prepare(const RotaryProblem& problem);
Prepared Prepare(const ScanProblem& problem);
Prepared Prepare(const SoftmaxProblem& problem);
Prepared Prepare(const SolveProblem& problem);
Prepared Prepare(const SortProblem& problem);

}  // namespace foothill::cuda
