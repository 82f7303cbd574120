// The entry points of kernels/attention_grad/.
#pragma once

#include "backend/cpu/attention_grad_plane.h"
#include "backend/cpu/targets.h"
#include "core/attention_grad_problem.h"

namespace foothill::cpu {

struct AttentionGradKernel {
  // The memory that a plane keeps between its rounds: a whole number of cache lines.
  int64_t (*plane_floats)(const AttentionProblem& problem, const GradPlane& plane);
  void (*run)(const AttentionGradProblem& problem, const MaskTiles& tiles, const GradPatch& patch);
};

FOOTHILL_REAL_TARGETS(FOOTHILL_DECLARE_KERNEL, extern const AttentionGradKernel kAttentionGrad)

}  // namespace foothill::cpu
