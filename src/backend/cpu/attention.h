#pragma once

#include "backend/cpu/attention_keys.h"
#include "backend/cpu/workers.h"
#include "core/attention_problem.h"

namespace foothill::cpu {

MaskTiles SummarizeMask(const AttentionProblem& problem, const Workers& workers);

void RunAttention(const AttentionProblem& problem, const Workers& workers);

}  // namespace foothill::cpu
