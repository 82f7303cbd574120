#pragma once

#include "backend/cpu/simd/targets.h"
#include "core/problems/solve.h"

namespace foothill::cpu {

inline constexpr int64_t kSolvedColumns = 64;

// Solves the panels of that many columns from `first` up to `end`, counted through all systems.
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void SolvePanels(const SolveProblem& problem, int64_t first, int64_t end))

}  // namespace foothill::cpu
