// Rows to single numbers, to running sums, or into order.
#pragma once

#include "core/problems/rows.h"

namespace foothill {

enum class ReductionKind : uint8_t { kSum, kMean, kNorm, kArgMax };

// The output has one element for each row, and its type is that of the arithmetic: floats are summed in float64,
// integers wrap, and a sum of bools says whether any element is not zero. Rows may be empty, except for kArgMax.
struct ReduceProblem {
  ReductionKind reduction;
  double power = 0;  // of a norm
  RowOperand input;
  RowOperand output;
  Rows rows{};

  auto operands() { return std::array{&input, &output}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

// Running sums along one axis, in the same arithmetic. The output may be exactly the input.
struct ScanProblem {
  RowOperand input;
  RowOperand output;
  Rows rows{};

  auto operands() { return std::array{&input, &output}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

// The int64 indices that sort each row along its one axis. Equal elements keep their order, and NaN is the greatest.
struct SortProblem {
  bool descending = false;
  RowOperand input;
  RowOperand output;
  Rows rows{};

  auto operands() { return std::array{&input, &output}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

}  // namespace foothill
