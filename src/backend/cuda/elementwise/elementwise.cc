#include "backend/cuda/elementwise/compute_elements.h"
#include "backend/cuda/elementwise/convert.h"
#include "backend/cuda/prepare.h"

namespace foothill::cuda {
namespace {

void RunConvert(const ConvertProblem& problem, const GpuStream& stream) {
  if (problem.to.empty()) return;
  const Conversion conversion{problem.to.data, problem.to.type, problem.from.data, problem.from.type,
                              problem.to.elements()};
  Check(LaunchConversion(conversion, stream.handle), "launch a cast");
}

void RunElementwise(const ElementwiseProblem& problem, const GpuStream& stream) {
  Check(LaunchElementwise(LoopOf(problem), stream.handle), "launch an elementwise operator");
}

}  // namespace

Prepared Prepare(ConvertProblem problem) { return MakeKernel<GpuStream>(std::move(problem), "convert", 0, RunConvert); }

Prepared Prepare(ElementwiseProblem problem) {
  return MakeKernel<GpuStream>(std::move(problem), "elementwise", 0, RunElementwise);
}

}  // namespace foothill::cuda
