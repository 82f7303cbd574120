#include "core/elementwise_loop.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace foothill {
namespace {

// Calls visit(view, operand) for the output and each input that is a tensor.
template <class Visit>
void ForEachLoopTensor(const ElementwiseProblem& problem, ElementwiseLoop& loop, const Visit& visit) {
  visit(problem.output, loop.output);
  for (size_t index = 0; index < problem.inputs.size(); ++index) {
    if (const auto* view = std::get_if<TensorView>(&problem.inputs[index])) visit(*view, loop.inputs[index]);
  }
}

void AppendOuterAxis(const ElementwiseProblem& problem, size_t axis, ElementwiseLoop& loop) {
  const int last = loop.rank - 1;
  bool continues = last >= 0;
  ForEachLoopTensor(problem, loop, [&](const TensorView& view, LoopOperand& operand) {
    operand.strides[loop.rank] = view.strides[axis];
    continues = continues && view.strides[axis] == operand.strides[last] * loop.counts[last];
  });
  if (continues) {
    loop.counts[last] *= problem.output.shape[axis];
  } else {
    loop.counts[loop.rank++] = problem.output.shape[axis];
  }
}

}  // namespace

ElementwiseLoop LoopOf(const ElementwiseProblem& problem) {
  const TensorView& output = problem.output;
  ElementwiseLoop loop{.op = problem.op,
                       .promoted = problem.promoted,
                       .elements = output.elements(),
                       .input_count = static_cast<int>(problem.inputs.size())};
  for (size_t index = 0; index < problem.inputs.size(); ++index) {
    if (const auto* scalar = std::get_if<ScalarValue>(&problem.inputs[index])) {
      loop.inputs[index] = {.real = static_cast<float>(scalar->real), .integer = scalar->integer};
    }
  }
  ForEachLoopTensor(problem, loop, [](const TensorView& view, LoopOperand& operand) {
    operand = {.data = view.data, .type = view.type};
  });

  LoopAxes axes;
  const std::span order(axes.data(), output.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t axis) { return output.strides[axis]; });
  for (const int64_t axis : order) {
    if (output.shape[axis] != 1) AppendOuterAxis(problem, axis, loop);
  }
  if (loop.rank == 0) loop.counts[loop.rank++] = 1;
  return loop;
}

}  // namespace foothill
