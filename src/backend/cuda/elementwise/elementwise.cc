#include "backend/cuda/elementwise/compute_elements.h"
#include "backend/cuda/elementwise/convert.h"
#include "backend/cuda/prepare.h"
#include "backend/elementwise/loop_kernel.h"

namespace foothill::cuda {
namespace {

void RunLoop(const ElementwiseLoop& loop, const GpuStream& stream) {
  Check(LaunchElementwise(loop, stream.handle), "launch an elementwise operator");
}

// The commonest casts have a kernel that needs few registers and no division.
void RunConvert(const ElementwiseLoop& loop, const GpuStream& stream) {
  const auto is_dense_float = [&](const LoopOperand& operand) {
    return loop.rank == 1 && operand.strides[0] == 1 && (operand.type == DType::kFloat32 || IsHalf(operand.type));
  };
  const LoopOperand& to = loop.output;
  const LoopOperand& from = loop.inputs[0];
  if (!is_dense_float(to) || !is_dense_float(from)) return RunLoop(loop, stream);
  Check(LaunchConversion({to.data, to.type, from.data, from.type, loop.elements}, stream.handle), "launch a cast");
}

}  // namespace

Prepared Prepare(ConvertProblem problem) {
  return std::make_unique<const LoopKernel<GpuStream>>(std::move(problem), "convert", RunConvert);
}

Prepared Prepare(ElementwiseProblem problem) {
  return std::make_unique<const LoopKernel<GpuStream>>(std::move(problem), "elementwise", RunLoop);
}

}  // namespace foothill::cuda
