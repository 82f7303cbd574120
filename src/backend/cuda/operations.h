// The work of a Queue. Each call adds to the stream, whose GPU is current, and none waits for it.
#pragma once

#include "backend/cuda/gpu_stream.h"
#include "core/attention_problem.h"
#include "core/matmul_problem.h"
#include "core/reduce_problem.h"

namespace foothill::cuda {

inline constexpr const char* kMmaKernel = "cuda_mma";
inline constexpr const char* kWgmmaKernel = "cuda_wgmma";

size_t AttentionWorkspace(const AttentionProblem& problem);
// Returns the kernel that it chose.
const char* RunAttention(const AttentionProblem& problem, std::byte* workspace, const GpuStream& stream);

size_t MatmulWorkspace(const MatmulProblem& problem);
void RunMatmul(const MatmulProblem& problem, std::byte* workspace, const GpuStream& stream);

void RunCopy(const TensorView& to, const TensorView& from, const GpuStream& stream);
void RunReduce(const ReduceProblem& problem, const GpuStream& stream);

}  // namespace foothill::cuda
