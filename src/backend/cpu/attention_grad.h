#pragma once

#include "backend/cpu/workers.h"
#include "core/attention_grad_problem.h"

namespace foothill::cpu {

void RunAttentionGrad(const AttentionGradProblem& problem, const Workers& workers);

}  // namespace foothill::cpu
