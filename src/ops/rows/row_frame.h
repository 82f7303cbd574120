// From tensors to the rows of core/problems/rows.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "core/problems/rows.h"
#include "ops/plan_builder.h"
#include "ops/rows/row_checks.h"

namespace foothill {

// A bit for each axis.
using AxisBits = uint32_t;

constexpr AxisBits AxisBit(int64_t axis) { return AxisBits{1} << axis; }
constexpr AxisBits AxesFrom(int64_t first) { return ~AxisBits{0} << first; }

// The same elements, with this axis as two: [parts, the rest].
TensorView SplitInParts(TensorView view, int64_t axis, int64_t parts);

// The shape that an operator walks, and the axes that run along its rows. The shape must outlive it.
class RowFrame {
 public:
  RowFrame(const Dims& shape, AxisBits along) : shape_(shape), along_(along) {}

  // The shape of what has one element for each row.
  Dims ShapeAcross(bool keeps_dims) const;

  // For a tensor that broadcasts to the shape.
  RowOperand Spread(const TensorView& tensor) const;
  RowOperand Spread(const std::optional<NamedView>& tensor) const { return tensor ? Spread(*tensor) : RowOperand{}; }

  // For an output with one element for each row. It may have or lack any dims of 1, and if `any_contiguous`, it may be
  // any contiguous tensor with that many elements.
  RowOperand OnePerRow(const NamedView& output, bool any_contiguous = false) const;

  // Gives the problem its rows, and adds it unless there are none.
  template <class RowProblem>
  void Add(RowProblem& problem, PlanBuilder& builder) const {
    problem.rows = Merge(problem.operands());
    if (problem.rows.count() > 0) builder.Add(problem);
  }

 private:
  bool RunsAlong(size_t axis) const { return (along_ >> axis & 1) != 0; }

  // Sorts the axes by the first operand's strides, and merges those that are one run in every operand.
  Rows Merge(std::span<RowOperand* const> operands) const;

  const Dims& shape_;
  AxisBits along_;
};

}  // namespace foothill
