#pragma once

#include "backend/cpu/attention/keys.h"
#include "backend/cpu/workers.h"
#include "core/problems/attention.h"

namespace foothill::cpu {

// Refuses what neither pass can do here, and gives the bias the layout of any other token mask.
void AdmitAttention(AttentionProblem& problem);

MaskTiles SummarizeMask(const AttentionProblem& problem, const Workers& workers);

}  // namespace foothill::cpu
