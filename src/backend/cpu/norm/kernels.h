#pragma once

#include "backend/cpu/simd/targets.h"
#include "core/problems/norm.h"

namespace foothill::cpu {

// Each computes the rows from `first` up to `end`.
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void NormaliseRows(const NormProblem& problem, int64_t first, int64_t end))
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void SoftmaxRows(const SoftmaxProblem& problem, int64_t first, int64_t end))

}  // namespace foothill::cpu
