#pragma once

#include "core/problems/rows.h"

namespace foothill {

// A float32 matrix for each row of a walk.
struct MatrixBatch {
  RowOperand batch;
  int64_t row_stride = 0;  // these may be negative
  int64_t column_stride = 0;

  // The index of an element, from that of its matrix's first.
  constexpr int64_t At(int64_t start, int64_t row, int64_t column) const {
    return start + row * row_stride + column * column_stride;
  }
};

// lower * solution = right, by forward substitution. Nothing above the diagonal is read, nor the diagonal if it is
// unit. The solution is not empty, and may be exactly `right`.
struct SolveProblem {
  int64_t order = 0;
  int64_t columns = 0;
  bool unit_diagonal = false;
  MatrixBatch lower;
  MatrixBatch right;
  MatrixBatch solution;
  Rows rows{};  // one for each system, of one element

  auto operands() { return std::array{&lower.batch, &right.batch, &solution.batch}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

}  // namespace foothill
