#include "backend/cpu/rows/row_kernel.h"
#include "backend/cpu/solve/kernels.h"

namespace foothill::cpu {

Prepared Prepare(const SolveProblem& problem) {
  return MakeRowKernel(problem, "solve", FOOTHILL_FOR_VECTOR_TARGET(SolvePanels),
                       problem.rows.count() * CeilDiv(problem.columns, kSolvedColumns),
                       problem.order * problem.order * 4);
}

}  // namespace foothill::cpu
