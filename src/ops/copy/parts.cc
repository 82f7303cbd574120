#include "ops/copy/parts.h"

#include <algorithm>
#include <utility>

#include "core/elementwise_functors.h"
#include "core/error.h"

namespace foothill {

void CheckTypeAndRank(const TensorView& tensor, std::string_view name, std::span<const DType> types) {
  CheckTypeAmong(tensor, name, types);
  if (tensor.rank() > kMostCopiedDims) {
    Refuse("{} is {}, expected at most {} dims", name, ToString(tensor.shape), kMostCopiedDims);
  }
}

void CheckCopyOutput(const TensorView& out, std::string_view name, DType type, const Dims& shape,
                     std::string_view rule) {
  CheckType(out, name, type);
  CheckTypeAndRank(out, name, {&type, 1});
  CheckShape(out, name, shape, rule);
  CheckWritable(out, name);
}

size_t AxisNamedBy(int64_t dim, std::string_view name, const TensorView& tensor) {
  const int64_t rank = tensor.rank();
  if (dim < -rank || dim >= rank) {
    Refuse("{} is {}, which is no dim of {}: expected {} to {}", name, dim, ToString(tensor.shape), -rank, rank - 1);
  }
  return dim < 0 ? dim + rank : dim;
}

TensorView WithSomeDim(TensorView tensor) {
  if (tensor.rank() > 0) return tensor;
  return WithAxis(std::move(tensor), 0, 1, 0);
}

int64_t RepeatedDim(int64_t dim, int64_t count, std::string_view name) {
  if (count < 0 || count > kLargestTensor / std::max<int64_t>(dim, 1)) {
    Refuse("{} is {}, expected a count from 0 that leaves a dim of {} within 2^48", name, count, dim);
  }
  return dim * count;
}

TensorView Narrowed(TensorView view, size_t axis, int64_t first, int64_t count, int64_t step) {
  if (count > 0) view.data += first * view.strides[axis] * SizeOf(view.type);
  view.shape[axis] = count;
  view.strides[axis] = count > 1 ? view.strides[axis] * step : 0;
  return view;
}

TensorView WithAxis(TensorView view, size_t axis, int64_t count, int64_t stride) {
  view.shape.insert(view.shape.begin() + axis, count);
  view.strides.insert(view.strides.begin() + axis, stride);
  return view;
}

TensorView WithoutAxes(TensorView view, size_t first, size_t count) {
  for (Dims* dims : {&view.shape, &view.strides}) dims->erase(dims->begin() + first, dims->begin() + first + count);
  return view;
}

TensorView AsIntegers(TensorView view) {
  const int64_t size = SizeOf(view.type);
  view.type = size == 1 ? DType::kInt8 : size == 2 ? DType::kInt16 : size == 4 ? DType::kInt32 : DType::kInt64;
  return view;
}

void AddCopy(TensorView to, TensorView from, PlanBuilder& builder) {
  if (to.empty()) return;
  if (to.type == from.type) return builder.Add(CopyProblem{std::move(to), std::move(from)});
  builder.Add(ConvertProblem{std::move(to), std::move(from)});
}

void AddFill(TensorView to, const ScalarValue& value, PlanBuilder& builder) {
  if (to.empty()) return;
  const DType promoted = IsFloat(to.type) ? to.type : DType::kInt64;
  builder.Add(ElementwiseProblem{ElementwiseFunctor::kCopy, promoted, std::move(to), {value}});
}

}  // namespace foothill
