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

}  // namespace

Prepared Prepare(ConvertProblem problem) { return MakeKernel<GpuStream>(std::move(problem), "convert", 0, RunConvert); }

}  // namespace foothill::cuda
