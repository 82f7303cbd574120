#include "backend/cpu/elementwise/elementwise.h"

#include <algorithm>
#include <array>

#include "backend/cpu/copy/kernels.h"
#include "backend/cpu/prepare.h"
#include "backend/elementwise/loop_kernel.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

// In place, the output's lines are in the cache anyway.
bool StreamsOutput(const ElementwiseLoop& loop) {
  return loop.output.strides[0] == 1 && loop.elements * SizeOf(loop.output.type) >= kStreamedBytes &&
         std::ranges::count(loop.inputs, loop.output.data, &LoopOperand::data) == 0;
}

void RunLoop(const ElementwiseLoop& loop, const Workers& workers) {
  constexpr std::array kKernels = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, ComputeElements)};
  constexpr int64_t kTaskElements = 1 << 15;
  const auto compute = kKernels[VectorTarget().index];
  if (loop.elements <= kTaskElements) return compute(loop, 0, loop.elements, /*streams=*/false);
  const bool streams = StreamsOutput(loop);
  const int64_t each = streams ? 8 * kTaskElements : kTaskElements;
  workers.ParallelFor(CeilDiv(loop.elements, each), [&](int64_t task) {
    compute(loop, task * each, std::min((task + 1) * each, loop.elements), streams);
  });
}

}  // namespace

Prepared Prepare(ConvertProblem problem) {
  return std::make_unique<const LoopKernel<Workers>>(std::move(problem), "convert", RunLoop);
}

Prepared Prepare(ElementwiseProblem problem) {
  return std::make_unique<const LoopKernel<Workers>>(std::move(problem), "elementwise", RunLoop);
}

}  // namespace foothill::cpu
