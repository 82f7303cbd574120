#include "ops/norm/norm.h"

#include <algorithm>

#include "core/error.h"
#include "ops/rows/row_frame.h"

namespace foothill {
namespace {

// The scale and the shift have this shape.
void CheckNormTensors(const NormTensors& tensors, const Dims& weights, std::string_view rule) {
  CheckRowTensor(tensors.input);
  for (const auto* weight : {&tensors.scale, &tensors.shift}) {
    if (!*weight) continue;
    CheckRowTensor(**weight);
    CheckShape(**weight, (*weight)->name, weights, rule);
  }
  CheckRowOutput(tensors.output, tensors.input.shape, "the input's shape");
}

// Returns the first of the input's axes that these dims stand for.
int64_t FirstNormalizedAxis(const NamedView& input, const Dims& dims, std::string_view name) {
  const int64_t first = input.rank() - std::ssize(dims);
  if (dims.empty() || first < 0 || !std::equal(dims.begin(), dims.end(), input.shape.begin() + first)) {
    Refuse("{} is {}, expected the last one or more dims of {}, which is {}", name, ToString(dims), input.name,
           ToString(input.shape));
  }
  return first;
}

RowOperand StatisticOf(const RowFrame& frame, const std::optional<NamedView>& statistic, PlanBuilder& builder) {
  if (!statistic) return {};
  CheckRowTensor(*statistic);
  builder.AllowMisaligned(*statistic);
  return frame.OnePerRow(*statistic, /*any_contiguous=*/true);
}

void AddNorm(const NormTensors& tensors, int64_t first_axis, bool centres, double epsilon, PlanBuilder& builder) {
  const RowFrame frame(tensors.input.shape, AxesFrom(first_axis));
  NormProblem problem{.centres = centres,
                      .epsilon = epsilon,
                      .input = frame.Spread(tensors.input),
                      .output = frame.Spread(tensors.output),
                      .addend = frame.Spread(tensors.addend),
                      .sum = frame.Spread(tensors.sum),
                      .scale = frame.Spread(tensors.scale),
                      .shift = frame.Spread(tensors.shift),
                      .mean = StatisticOf(frame, tensors.mean, builder),
                      .rstd = StatisticOf(frame, tensors.rstd, builder)};
  builder.plan().rules = Rules::kElementwiseOperator;
  if (!tensors.input.empty() || tensors.mean || tensors.rstd) frame.Add(problem, builder);
}

void CheckGroupNormSizes(const NamedView& self, const GroupNormSizes& sizes) {
  if (self.rank() < 2) Refuse("{} is {}, expected at least 2 dims", self.name, ToString(self.shape));
  int64_t pixels = 1;
  for (int64_t axis = 2; axis < self.rank(); ++axis) pixels *= self.shape[axis];
  if (sizes.batch != self.shape[0] || sizes.channels != self.shape[1] || sizes.pixels != pixels) {
    Refuse("N, C and HxW are {}, {} and {}, expected {}, {} and {}, because {} is {}", sizes.batch, sizes.channels,
           sizes.pixels, self.shape[0], self.shape[1], pixels, self.name, ToString(self.shape));
  }
  if (sizes.groups < 1 || sizes.groups > std::max<int64_t>(sizes.channels, 1) || sizes.channels % sizes.groups != 0) {
    Refuse("group is {}, expected a divisor of C = {}", sizes.groups, sizes.channels);
  }
}

}  // namespace

void PlanRmsNorm(const NormTensors& tensors, double epsilon, PlanBuilder& builder) {
  const NamedView& input = tensors.input;
  CheckNormTensors(tensors, tensors.scale->shape, "");
  CheckType(*tensors.rstd, tensors.rstd->name, DType::kFloat32);
  if (tensors.addend) {
    CheckType(*tensors.addend, tensors.addend->name, input.type);
    CheckShape(*tensors.addend, tensors.addend->name, input.shape, "the input's shape");
    CheckRowOutput(*tensors.sum, input.shape, "the input's shape", std::array{input.type});
  }
  AddNorm(tensors, FirstNormalizedAxis(input, tensors.scale->shape, tensors.scale->name), false, epsilon, builder);
}

void PlanLayerNorm(const NormTensors& tensors, const Dims& normalized_shape, double epsilon, PlanBuilder& builder) {
  const int64_t first_axis = FirstNormalizedAxis(tensors.input, normalized_shape, "normalizedShape");
  CheckNormTensors(tensors, normalized_shape, "normalizedShape");
  AddNorm(tensors, first_axis, true, epsilon, builder);
}

// A layer norm of [N, group, C / group, ...], whose weights differ from group to group.
void PlanGroupNorm(NormTensors tensors, const GroupNormSizes& sizes, double epsilon, PlanBuilder& builder) {
  CheckGroupNormSizes(tensors.input, sizes);
  CheckNormTensors(tensors, {sizes.channels}, "[C]");
  const auto split = [&](TensorView& view, int64_t axis) { view = SplitInParts(view, axis, sizes.groups); };
  split(tensors.input, 1);
  split(tensors.output, 1);
  for (auto* weight : {&tensors.scale, &tensors.shift}) {
    if (!*weight) continue;
    split(**weight, 0);
    (*weight)->shape.resize(tensors.input.rank() - 1, 1);
    (*weight)->strides.resize(tensors.input.rank() - 1, 0);
  }
  AddNorm(tensors, 2, true, epsilon, builder);
}

void PlanSoftmax(SoftmaxForm form, const NamedView& self, int64_t dim, const NamedView& out, PlanBuilder& builder) {
  CheckRowTensor(self);
  const RowFrame frame(self.shape, AxisBit(WrappedAxis(dim, "dim", self)));
  CheckRowOutput(out, self.shape, "self's shape");
  builder.plan().rules = Rules::kElementwiseOperator;
  SoftmaxProblem problem{form, frame.Spread(self), frame.Spread(out)};
  if (!self.empty()) frame.Add(problem, builder);
}

void PlanCrossEntropy(const NamedView& features, const NamedView& labels, const NamedView& loss,
                      const NamedView& backprop, PlanBuilder& builder) {
  for (const NamedView* tensor : {&features, &labels, &loss}) CheckRowTensor(*tensor);
  if (features.rank() != 2) Refuse("{} is {}, expected 2 dims", features.name, ToString(features.shape));
  CheckShape(labels, labels.name, features.shape, "the shape of features");
  CheckRowOutput(backprop, features.shape, "the shape of features");
  builder.plan().rules = Rules::kElementwiseOperator;
  const RowFrame frame(features.shape, AxisBit(1));
  SoftmaxProblem problem{SoftmaxForm::kCrossEntropy, frame.Spread(features), frame.Spread(backprop),
                         frame.Spread(labels), frame.OnePerRow(loss)};
  frame.Add(problem, builder);
}

}  // namespace foothill
