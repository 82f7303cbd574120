#include "ops/rows/row_frame.h"

#include <algorithm>

#include "core/error.h"

namespace foothill {

TensorView SplitInParts(TensorView view, int64_t axis, int64_t parts) {
  const int64_t rest = view.shape[axis] /= parts;
  const int64_t stride = view.strides[axis] * rest;
  view.shape.insert(view.shape.begin() + axis, parts);
  view.strides.insert(view.strides.begin() + axis, stride);
  return view;
}

Dims RowFrame::ShapeAcross(bool keeps_dims) const {
  Dims shape;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (keeps_dims || !RunsAlong(axis)) shape.push_back(RunsAlong(axis) ? 1 : shape_[axis]);
  }
  return shape;
}

RowOperand RowFrame::Spread(const TensorView& tensor) const {
  RowOperand operand{tensor.data, tensor.type};
  const size_t missing = shape_.size() - tensor.shape.size();
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] != 1) operand.strides[missing + axis] = tensor.strides[axis];
  }
  return operand;
}

RowOperand RowFrame::OnePerRow(const NamedView& output, bool any_contiguous) const {
  RowOperand operand{output.data, output.type};
  const bool contiguous = output.contiguous();
  int64_t rows = 1;
  bool same_dims = true;
  size_t own = output.shape.size();
  for (size_t axis = shape_.size(); axis-- > 0;) {
    if (RunsAlong(axis) || shape_[axis] == 1) continue;
    while (own > 0 && output.shape[own - 1] == 1) --own;
    same_dims = same_dims && own > 0 && output.shape[own - 1] == shape_[axis];
    if (same_dims) --own;
    operand.strides[axis] = same_dims && !contiguous ? output.strides[own] : rows;
    rows *= shape_[axis];
  }
  if (output.elements() != rows || !(same_dims || (any_contiguous && contiguous))) {
    Refuse("{} is {}, expected {}, with or without dims of 1", output.name, ToString(output.shape),
           ToString(ShapeAcross(true)));
  }
  if (!contiguous) CheckWritable(output, output.name);
  return operand;
}

Rows RowFrame::Merge(std::span<RowOperand* const> operands) const {
  Rows rows;
  std::array<int, std::tuple_size_v<RowAxes>> sources{};  // the innermost of the shape's axes in each of the rows'
  int merged = 0;
  for (AxisRange* range : {&rows.along, &rows.across}) {
    // A stride of 0 goes last. Among equals, the later axis goes first.
    const auto rank_of = [&](int axis) { return static_cast<uint64_t>(operands[0]->strides[axis]) - 1; };
    decltype(sources) order{};
    size_t count = 0;
    for (int axis = static_cast<int>(shape_.size()) - 1; axis >= 0; --axis) {
      if (shape_[axis] == 1 || RunsAlong(axis) != (range == &rows.along)) continue;
      size_t place = count++;
      for (; place > 0 && rank_of(order[place - 1]) > rank_of(axis); --place) order[place] = order[place - 1];
      order[place] = axis;
    }

    *range = {.first = merged, .elements = 1};
    for (const int axis : std::span(order).first(count)) {
      const auto continues = [&](const RowOperand* operand) {
        // Unsigned, because an empty tensor's strides may be huge.
        return static_cast<uint64_t>(operand->strides[axis]) ==
               static_cast<uint64_t>(operand->strides[sources[merged - 1]]) * rows.sizes[merged - 1];
      };
      range->elements *= shape_[axis];
      if (merged > range->first && std::ranges::all_of(operands, continues)) {
        rows.sizes[merged - 1] *= shape_[axis];
      } else {
        sources[merged] = axis;
        rows.sizes[merged++] = shape_[axis];
      }
    }
    if (count == 0) rows.sizes[merged++] = 1;
    range->end = merged;
  }

  for (RowOperand* operand : operands) {
    if (operand->data == nullptr) continue;
    const RowAxes strides = operand->strides;
    for (int axis = 0; axis < merged; ++axis)
      operand->strides[axis] = rows.sizes[axis] == 1 ? 0 : strides[sources[axis]];
  }
  return rows;
}

}  // namespace foothill
