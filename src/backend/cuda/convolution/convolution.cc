#include <algorithm>

#include "backend/cuda/convolution/windows.h"
#include "backend/cuda/prepare.h"

namespace foothill::cuda {
namespace {

WindowsMove WindowsMoveOf(const SlidingWindows& problem) {
  const auto describe = [](auto& tensor, const TensorView& view) {
    tensor = {view.data, view.type, {}, {}, view.elements() / view.shape.back()};
    std::ranges::copy(view.shape, tensor.shape.begin());
    std::ranges::copy(view.strides, tensor.strides.begin());
  };
  WindowsMove move{.image = {}, .windows = {}, .sliding = problem.sliding, .bias = {}};
  describe(move.image, problem.image);
  describe(move.windows, problem.windows);
  return move;
}

}  // namespace

Prepared Prepare(UnfoldProblem problem) {
  return MakeKernel<GpuStream>(std::move(problem), "unfold", 0,
                               [](const UnfoldProblem& bound, const GpuStream& stream) {
                                 Check(LaunchUnfold(WindowsMoveOf(bound), stream.handle), "launch an unfolding");
                               });
}

Prepared Prepare(FoldProblem problem) {
  return MakeKernel<GpuStream>(std::move(problem), "fold", 0, [](const FoldProblem& bound, const GpuStream& stream) {
    WindowsMove move = WindowsMoveOf(bound);
    if (bound.bias) move.bias = {bound.bias->data, bound.bias->type, bound.bias->strides[0], 0};
    Check(LaunchFold(move, stream.handle), "launch a folding");
  });
}

}  // namespace foothill::cuda
