// Chooses the kernels for attention's backward pass, and launches them.
#include <algorithm>

#include "backend/cuda/attention/backward/sm90/planner.h"
#include "backend/cuda/kernel_names.h"
#include "backend/cuda/prepare.h"
#include "core/error.h"

namespace foothill::cuda {
namespace backward {
namespace {

bool SuitsFastShape(const Arguments& arguments) {
  const auto chunked = [](const std::array<Operand, 2>& both) { return both[0].chunked && both[1].chunked; };
  return IsHalf(arguments.type) && std::ranges::max(arguments.sizes) <= kMostFastFeatures &&
         chunked(arguments.queries.inputs) && chunked(arguments.keys.inputs) && arguments.queries.grads[0].chunked &&
         chunked(arguments.keys.grads);
}

// Addresses that are not aligned still send the problem to the general shape.
const char* Run(const AttentionGradProblem& problem, bool wgmma, std::byte* workspace, const GpuStream& stream) {
  Arguments arguments = ArgumentsOf(problem);
  const bool fast = SuitsFastShape(arguments);
  const char* const name = wgmma && fast ? kWgmmaKernel : kMmaKernel;
  if (arguments.queries.panel_count() + arguments.keys.panel_count() == 0) return name;
  FillWorkspace(problem, arguments, workspace, stream);
  if (wgmma && fast) {
    RunOnHopper(problem, arguments, stream);
  } else {
    Check((fast ? LaunchFastShape : LaunchGeneralShape)(arguments, stream.handle), "launch attention's backward pass");
  }
  if (problem.bias_grad.data != nullptr) {
    Check(LaunchBiasGrad({arguments, problem.bias_grad, BiasBlocks(problem)}, stream.handle),
          "launch the bias's gradient");
  }
  return name;
}

void CheckDifferentiable(const AttentionGradProblem& problem) {
  using Distance = PositionBias::Distance;
  const ScoreModifiers& modifiers = problem.forward.modifiers;
  const Distance distance = modifiers.position_bias.distance;
  if (modifiers != modifiers.WithoutScales() || (distance != Distance::kNone && distance != Distance::kAbsolute)) {
    Fail(Fault::kUnsupported, "attention has no backward pass with logN, head scales or this form of ALiBi");
  }
  if (problem.bias_grad.data != nullptr) BiasBlocks(problem);
}

}  // namespace
}  // namespace backward

Prepared Prepare(AttentionGradProblem problem) {
  backward::CheckDifferentiable(problem);
  const backward::Arguments arguments = backward::ArgumentsOf(problem);
  const bool wgmma = WgmmaIsChosen() && backward::SuitsFastShape(arguments) && HopperTakes(problem, arguments);
  const size_t bytes = backward::WorkspaceBytes(problem);
  return MakeKernel<GpuStream>(
      std::move(problem), wgmma ? kWgmmaKernel : kMmaKernel, bytes,
      [wgmma](const AttentionGradProblem& bound, std::byte* workspace, const GpuStream& stream) {
        return backward::Run(bound, wgmma, workspace, stream);
      });
}

}  // namespace foothill::cuda
