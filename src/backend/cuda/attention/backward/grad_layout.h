// Cuts a backward pass into panels, and lays out what its kernels need in the workspace.
#pragma once

#include "backend/cuda/attention/backward/arguments.h"
#include "backend/cuda/attention/sequence_layout.h"
#include "core/problems/attention_grad.h"

namespace foothill::cuda::backward {

// Complete but for the workspace. Refuses a problem that is past what one launch takes.
Arguments ArgumentsOf(const AttentionGradProblem& problem);
std::array<int, 4> BiasBlocks(const AttentionGradProblem& problem);

// How far into the tensors a side's tokens reach.
struct Reach {
  int64_t read = 0;
  int64_t written = 0;
};

Reach QueryReach(const AttentionGradProblem& problem);
Reach KeyReach(const AttentionGradProblem& problem);

size_t WorkspaceBytes(const AttentionGradProblem& problem);

// Completes the arguments, and launches all that comes before the two passes.
void FillWorkspace(const AttentionGradProblem& problem, Arguments& arguments, std::byte* workspace,
                   const GpuStream& stream);

}  // namespace foothill::cuda::backward
