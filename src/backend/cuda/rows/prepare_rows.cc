#include "backend/cuda/prepare.h"
#include "backend/cuda/rows/launches.h"

namespace foothill::cuda {

Prepared Prepare(const GateProblem& problem) { return MakeKernel<GpuStream>(problem, "gate", 0, RunGate); }
Prepared Prepare(const NormProblem& problem) { return MakeKernel<GpuStream>(problem, "norm", 0, RunNorm); }
Prepared Prepare(const PoolProblem& problem) { return MakeKernel<GpuStream>(problem, "pool", 0, RunPool); }
Prepared Prepare(const ReduceProblem& problem) { return MakeKernel<GpuStream>(problem, "reduce", 0, RunReduce); }
Prepared Prepare(const RotaryProblem& problem) { return MakeKernel<GpuStream>(problem, "rotary", 0, RunRotary); }
Prepared Prepare(const ScanProblem& problem) { return MakeKernel<GpuStream>(problem, "scan", 0, RunScan); }
Prepared Prepare(const SoftmaxProblem& problem) { return MakeKernel<GpuStream>(problem, "softmax", 0, RunSoftmax); }
Prepared Prepare(const SolveProblem& problem) { return MakeKernel<GpuStream>(problem, "solve", 0, RunSolve); }
Prepared Prepare(const SortProblem& problem) { return MakeKernel<GpuStream>(problem, "sort", 0, RunSort); }

}  // namespace foothill::cuda
