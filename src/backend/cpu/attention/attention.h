#pragma once

#include "backend/cpu/attention/keys.h"
#include "backend/cpu/workers.h"
#include "core/problems/attention.h"

namespace foothill::cpu {

MaskTiles SummarizeMask(const AttentionProblem& problem, const Workers& workers);

}  // namespace foothill::cpu
