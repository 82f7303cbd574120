#pragma once

#include "backend/cpu/simd/targets.h"
#include "core/problems/gated.h"

namespace foothill::cpu {

inline constexpr int64_t kGatePiece = 2048;

// Computes the pieces from `first` up to `end`, counted through all rows.
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL, void GatePieces(const GateProblem& problem, int64_t first, int64_t end))

FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void RotateRows(const RotaryProblem& problem, int64_t first, int64_t end))

}  // namespace foothill::cpu
