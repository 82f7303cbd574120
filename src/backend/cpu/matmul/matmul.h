#pragma once

#include "backend/cpu/simd/targets.h"
#include "core/problems/matmul.h"

namespace foothill::cpu {

// A rectangle of one product's result. How the result is cut into these changes no bit of it.
struct MatmulBlock {
  int64_t batch;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

inline constexpr int64_t kMostBlockRows = 512;

FOOTHILL_REAL_TARGETS(FOOTHILL_DECLARE_KERNEL,
                      void MultiplyBlock(const MatmulProblem& problem, const MatmulBlock& block))

}  // namespace foothill::cpu
