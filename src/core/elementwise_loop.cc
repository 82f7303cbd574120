#include "core/elementwise_loop.h"

#include <span>

#include "core/elementwise_functors.h"

namespace foothill {
namespace {

LoopOperand LoopOperandOf(const TensorView& view) { return {LoopOperand::Source::kTensor, view.type, view.data}; }

// Null for a scalar.
using InputStrides = std::array<const Dims*, ElementwiseProblem::kMostInputs>;

void AppendOuterAxis(const TensorView& output, const InputStrides& inputs, size_t axis, ElementwiseLoop& loop) {
  const int last = loop.rank - 1;
  bool continues = last >= 0;
  const auto append = [&](const Dims& strides, LoopOperand& operand) {
    operand.strides[loop.rank] = strides[axis];
    continues = continues && strides[axis] == operand.strides[last] * loop.counts[last];
  };
  append(output.strides, loop.output);
  for (int input = 0; input < loop.input_count; ++input) {
    if (inputs[input] != nullptr) append(*inputs[input], loop.inputs[input]);
  }
  if (continues) {
    loop.counts[last] *= output.shape[axis];
  } else {
    loop.counts[loop.rank++] = output.shape[axis];
  }
}

void SetLoopAxes(const TensorView& output, const InputStrides& inputs, ElementwiseLoop& loop) {
  loop.output = LoopOperandOf(output);
  loop.elements = output.elements();
  std::array<size_t, ElementwiseProblem::kHighestRank> order{};
  size_t* end = order.data();
  for (size_t axis = output.shape.size(); axis-- > 0;) {
    if (output.shape[axis] == 1) continue;
    size_t* place = end++;
    for (; place != order.data() && output.strides[place[-1]] > output.strides[axis]; --place) *place = place[-1];
    *place = axis;
  }
  for (const size_t axis : std::span(order.data(), end)) AppendOuterAxis(output, inputs, axis, loop);
  if (loop.rank == 0) loop.counts[loop.rank++] = 1;
}

// A type that holds all that matters of `from`.
DType TypeToConvertIn(DType to, DType from) {
  if (to == DType::kFloat64 || from == DType::kFloat64) return DType::kFloat64;
  return IsFloat(to) || IsFloat(from) ? DType::kFloat32 : DType::kInt64;
}

}  // namespace

ElementwiseLoop LoopOf(const ElementwiseProblem& problem) {
  ElementwiseLoop loop{.functor = problem.functor, .promoted = problem.promoted};
  InputStrides strides{};
  for (const ElementwiseInput& input : problem.inputs) {
    LoopOperand& operand = loop.inputs[loop.input_count];
    if (const auto* view = std::get_if<TensorView>(&input)) {
      operand = LoopOperandOf(*view);
      strides[loop.input_count] = &view->strides;
    } else if (const auto* scalar = std::get_if<ScalarValue>(&input)) {
      operand.real = scalar->real;
      operand.integer = scalar->integer;
    } else {
      operand.source = LoopOperand::Source::kRamp;
      strides[loop.input_count] = &std::get<Ramp>(input).steps;
    }
    ++loop.input_count;
  }
  SetLoopAxes(problem.output, strides, loop);
  return loop;
}

ElementwiseLoop LoopOf(const ConvertProblem& problem) {
  ElementwiseLoop loop{.functor = ElementwiseFunctor::kCopy,
                       .promoted = TypeToConvertIn(problem.to.type, problem.from.type),
                       .input_count = 1,
                       .inputs = {LoopOperandOf(problem.from)}};
  SetLoopAxes(problem.to, {&problem.from.strides}, loop);
  return loop;
}

}  // namespace foothill
