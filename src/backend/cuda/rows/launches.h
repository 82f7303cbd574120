// The kernels of the problems on rows, each in the folder of its family. None asks for a workspace.
#pragma once

#include "backend/cuda/gpu_stream.h"
#include "core/problems/gated.h"
#include "core/problems/norm.h"
#include "core/problems/pool.h"
#include "core/problems/reduce.h"
#include "core/problems/solve.h"

namespace foothill::cuda {

void RunGate(const GateProblem& problem, const GpuStream& stream);
void RunNorm(const NormProblem& problem, const GpuStream& stream);
void RunPool(const PoolProblem& problem, const GpuStream& stream);
void RunReduce(const ReduceProblem& problem, const GpuStream& stream);
void RunRotary(const RotaryProblem& problem, const GpuStream& stream);
void RunScan(const ScanProblem& problem, const GpuStream& stream);
void RunSoftmax(const SoftmaxProblem& problem, const GpuStream& stream);
void RunSolve(const SolveProblem& problem, const GpuStream& stream);
void RunSort(const SortProblem& problem, const GpuStream& stream);

}  // namespace foothill::cuda
