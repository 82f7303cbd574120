#include "backend/cpu/gated/kernels.h"
#include "backend/cpu/rows/row_kernel.h"

namespace foothill::cpu {

Prepared Prepare(const GateProblem& problem) {
  const Rows& rows = problem.rows;
  return MakeRowKernel(problem, "gate", FOOTHILL_FOR_VECTOR_TARGET(GatePieces),
                       rows.count() * CeilDiv(rows.length(), kGatePiece), std::min(rows.length(), kGatePiece));
}

Prepared Prepare(const RotaryProblem& problem) {
  return MakeRowKernel(problem, "rotary", FOOTHILL_FOR_VECTOR_TARGET(RotateRows));
}

}  // namespace foothill::cpu
