#include "backend/cpu/norm/kernels.h"
#include "backend/cpu/rows/row_kernel.h"

namespace foothill::cpu {

Prepared Prepare(const NormProblem& problem) {
  return MakeRowKernel(problem, "norm", FOOTHILL_FOR_VECTOR_TARGET(NormaliseRows));
}

Prepared Prepare(const SoftmaxProblem& problem) {
  return MakeRowKernel(problem, "softmax", FOOTHILL_FOR_VECTOR_TARGET(SoftmaxRows));
}

}  // namespace foothill::cpu
