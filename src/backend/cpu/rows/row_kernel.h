#pragma once

#include <array>

#include "backend/cpu/prepare.h"
#include "backend/cpu/rows/pieces.h"

namespace foothill::cpu {

template <class RowProblem>
using RowsKernel = void (*)(const RowProblem& problem, int64_t first, int64_t end);

// Shares `count` independent units, of this many elements each, among the threads.
template <class RowProblem>
Prepared MakeRowKernel(const RowProblem& problem, const char* name, RowsKernel<RowProblem> kernel, int64_t count,
                       int64_t elements) {
  return MakeKernel<Workers>(problem, name, 0, [=](const RowProblem& bound, const Workers& workers) {
    ShareRows(workers, count, elements, [&](int64_t first, int64_t end) { kernel(bound, first, end); });
  });
}

// The units are the rows.
template <class RowProblem>
Prepared MakeRowKernel(const RowProblem& problem, const char* name, RowsKernel<RowProblem> kernel) {
  return MakeRowKernel(problem, name, kernel, problem.rows.count(), problem.rows.length());
}

}  // namespace foothill::cpu

#define FOOTHILL_FOR_VECTOR_TARGET(kernel) \
  (std::array{FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, kernel)}[VectorTarget().index])
