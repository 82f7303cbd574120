#pragma once

#include "backend/cpu/targets.h"
#include "backend/cpu/workers.h"
#include "core/reduce_problem.h"

namespace foothill::cpu {

void RunReduce(const ReduceProblem& problem, const Workers& workers);

// Part of one row, short enough for its running results to stay in the first-level cache.
struct ReduceSpan {
  static constexpr int64_t kLongest = 2048;

  int64_t batch;
  int64_t row;
  int64_t first_column;
  int64_t columns;
};

FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void ReduceOneSpan(const ReduceProblem& problem, const ReduceSpan& span))

}  // namespace foothill::cpu
