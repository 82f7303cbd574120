#include "backend/cpu/elementwise/elementwise.h"

#include <algorithm>
#include <array>

#include "backend/cpu/prepare.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

void RunElementwise(const ElementwiseProblem& problem, const Workers& workers) {
  constexpr std::array kKernels = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, ComputeElements)};
  constexpr int64_t kTaskElements = 1 << 15;
  const auto compute = kKernels[VectorTarget().index];
  const ElementwiseLoop loop = LoopOf(problem);
  workers.ParallelFor(CeilDiv(loop.elements, kTaskElements), [&](int64_t task) {
    compute(loop, task * kTaskElements, std::min((task + 1) * kTaskElements, loop.elements));
  });
}

}  // namespace

Prepared Prepare(ElementwiseProblem problem) {
  return MakeKernel<Workers>(std::move(problem), "elementwise", 0, RunElementwise);
}

}  // namespace foothill::cpu
