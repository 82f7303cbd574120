#include <algorithm>
#include <cmath>
#include <utility>

#include "core/dtype_lists.h"
#include "core/elementwise_functors.h"
#include "core/error.h"
#include "ops/copy/copy.h"
#include "ops/copy/parts.h"
#include "ops/elementwise/scalars.h"

namespace foothill {
namespace {

// Returns the tensor that is written.
TensorView CheckSelfAndOptionalOut(const TensorView& self, const std::optional<TensorView>& out) {
  const std::string_view name = out ? "self" : "selfRef";
  CheckTypeAndRank(self, name, kConvertedTypes);
  if (!out) CheckWritable(self, name);
  if (out) CheckCopyOutput(*out, "out", self.type, self.shape, "the shape of self");
  return out ? *out : self;
}

// For integers. It is exact where a double would not be.
double WholeRangeLength(int64_t start, int64_t end, int64_t step) {
  if (start == end) return 0;
  if ((end > start) != (step > 0)) return -1;
  const uint64_t distance = static_cast<uint64_t>(std::max(start, end)) - static_cast<uint64_t>(std::min(start, end));
  const uint64_t stride = step > 0 ? step : -static_cast<uint64_t>(step);
  const uint64_t length = (distance - 1) / stride + 1;
  return static_cast<double>(length);
}

// Negative if the step leads away from the end.
template <class Real>
double RangeLength(double start, double end, double step) {
  const Real steps = (static_cast<Real>(end) - static_cast<Real>(start)) / static_cast<Real>(step);
  return steps < 0 ? -1 : std::ceil(steps);
}

}  // namespace

void PlanFill(const TensorView& self, const ScalarValue& value, PlanBuilder& builder) {
  CheckSelfAndOptionalOut(self, std::nullopt);
  AddFill(self, ScalarHeldBy(self.type, value, "value"), builder);
}

void PlanArange(const ScalarValue& start, const ScalarValue& end, const ScalarValue& step, const TensorView& out,
                PlanBuilder& builder) {
  constexpr std::array kTypes = TypesAnd(kNonBoolTypes, DType::kFloat64);
  CheckTypeAndRank(out, "out", kTypes);
  CheckWritable(out, "out");
  if (step.real == 0 || !std::isfinite(step.real))
    Refuse("step is {}, expected a finite number, not 0", ToString(step));
  const auto is_integer = [](const ScalarValue& each) {
    return !IsFloat(each.type) && (each.integer < 0) == (each.real < 0);
  };
  const bool whole = is_integer(start) && is_integer(end) && is_integer(step);
  const double length = whole ? WholeRangeLength(start.integer, end.integer, step.integer)
                              : RangeLength<double>(start.real, end.real, step.real);
  if (length < 0 || !std::isfinite(length)) {
    Refuse("step is {}, which does not lead from start {} to end {}", ToString(step), ToString(start), ToString(end));
  }
  // Callers work the length out in either precision.
  const auto elements = static_cast<double>(out.elements());
  if (elements != length && (whole || elements != RangeLength<float>(start.real, end.real, step.real))) {
    Refuse("out is {}, expected {} elements = ceil((end - start) / step)", ToString(out.shape), length);
  }
  if (out.empty()) return;
  Ramp position{TensorView::Contiguous(nullptr, out.type, out.shape).strides};
  builder.Add(ElementwiseProblem{
      ElementwiseFunctor::kAdd, whole ? DType::kInt64 : DType::kFloat64, out, {start, std::move(position), step}});
}

void PlanTriangle(Triangle kept, const TensorView& self, int64_t diagonal, const std::optional<TensorView>& out,
                  PlanBuilder& builder) {
  const TensorView to = CheckSelfAndOptionalOut(self, out);
  if (self.rank() < 2) Refuse("{} is {}, expected at least 2 dims", out ? "self" : "selfRef", ToString(self.shape));
  if (to.empty()) return;
  // The lower triangle is column - row <= diagonal, and the upper is the same with both sides negated.
  const int64_t sign = kept == Triangle::kLower ? 1 : -1;
  Ramp place{Dims(self.shape.size())};
  place.steps[self.shape.size() - 2] = -sign;
  place.steps[self.shape.size() - 1] = sign;
  const ScalarValue last{.type = DType::kInt64,
                         .integer = sign * std::clamp(diagonal, -kLargestTensor, kLargestTensor)};
  builder.plan().rules = Rules::kElementwiseOperator;
  builder.Add(ElementwiseProblem{
      ElementwiseFunctor::kKeepUpTo, DType::kInt64, AsIntegers(to), {AsIntegers(self), std::move(place), last}});
}

void PlanIndexFill(const TensorView& self, int64_t dim, Dims index, const ScalarValue& value,
                   const std::optional<TensorView>& out, PlanBuilder& builder) {
  const TensorView to = WithSomeDim(CheckSelfAndOptionalOut(self, out));
  const size_t axis = AxisNamedBy(dim, "dim", to);
  const ScalarValue filler = ScalarHeldBy(self.type, value, "value");
  const int64_t size = to.shape[axis];
  for (int64_t& place : index) {
    if (place < -size || place >= size) Refuse("index holds {}, which is outside dim {} of size {}", place, axis, size);
    if (place < 0) place += size;
  }
  std::ranges::sort(index);
  index.erase(std::ranges::unique(index).begin(), index.end());

  builder.plan().rules = Rules::kElementwiseOperator;
  if (out) AddCopy(*out, self, builder);
  // Evenly spaced slices are one view.
  for (size_t first = 0, end = 0; first < index.size(); first = end) {
    end = first + 1;
    const int64_t step = end < index.size() ? index[end] - index[first] : 1;
    while (end < index.size() && index[end] - index[end - 1] == step) ++end;
    AddFill(Narrowed(to, axis, index[first], static_cast<int64_t>(end - first), step), filler, builder);
  }
}

}  // namespace foothill
