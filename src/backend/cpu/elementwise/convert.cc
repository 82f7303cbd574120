#include "backend/cpu/elementwise/convert.h"

#include <algorithm>
#include <array>

#include "backend/cpu/prepare.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

void RunConvert(const ConvertProblem& problem, const Workers& workers) {
  const TensorView& to = problem.to;
  const TensorView& from = problem.from;
  const int64_t count = to.elements();
  constexpr std::array kKernels = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, ConvertRun)};
  constexpr int64_t kRun = 1 << 16;
  const auto convert = kKernels[VectorTarget().index];
  workers.ParallelFor(CeilDiv(count, kRun), [&](int64_t run) {
    const int64_t first = run * kRun;
    convert(to.data + first * SizeOf(to.type), to.type, from.data + first * SizeOf(from.type), from.type,
            std::min(kRun, count - first));
  });
}

}  // namespace

Prepared Prepare(ConvertProblem problem) { return MakeKernel<Workers>(std::move(problem), "convert", 0, RunConvert); }

}  // namespace foothill::cpu
