#pragma once

#include "backend/cpu/simd/targets.h"
#include "core/problems/combine.h"

namespace foothill::cpu {

// Part of one row, short enough for its running results to stay in the first-level cache.
struct ReduceSpan {
  static constexpr int64_t kLongest = 2048;

  int64_t batch;
  int64_t row;
  int64_t first_column;
  int64_t columns;
};

FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void ReduceOneSpan(const CombineProblem& problem, const ReduceSpan& span))

}  // namespace foothill::cpu
