// Describes the tensors of the Hopper kernel's two passes, and launches them.
#pragma once

#include "backend/cuda/attention/backward/grad_layout.h"

namespace foothill::cuda::backward {

// Whether its tiles and the copy engine fit a problem that a fast shape takes.
bool HopperTakes(const AttentionGradProblem& problem, const Arguments& arguments);

void RunOnHopper(const AttentionGradProblem& problem, const Arguments& arguments, const GpuStream& stream);

}  // namespace foothill::cuda::backward
