#pragma once

#include "backend/cpu/workers.h"
#include "core/attention_problem.h"

namespace foothill::cpu {

void RunAttention(const AttentionProblem& problem, const Workers& workers);

}  // namespace foothill::cpu
