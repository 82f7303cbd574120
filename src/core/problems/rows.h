// Reductions, scans, sorts, norms and gates all see their tensors as rows: some axes run along a row, and the others
// across the rows. These values hold no heap memory, so a kernel takes them as they are, on the CPU and on a GPU.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/problems/slots.h"

namespace foothill {

inline constexpr int kHighestRowRank = 8;

// One more than a tensor has, for an operator that splits an axis or runs along none.
using RowAxes = std::array<int64_t, kHighestRowRank + 1>;

struct RowOperand {
  std::byte* data = nullptr;  // null for an optional operand that is absent
  DType type = DType::kUndefined;
  RowAxes strides{};  // in elements; 0 where it is broadcast, or has one element for each row
};

// At least one of the axes, the innermost first.
struct AxisRange {
  int first = 0;
  int end = 0;
  int64_t elements = 0;
};

struct Rows {
  AxisRange along;
  AxisRange across;
  RowAxes sizes{};

  constexpr int64_t length() const { return along.elements; }
  constexpr int64_t count() const { return across.elements; }

  // An element lies at StartOf(its row) + OffsetOf(its column), in elements.
  constexpr int64_t StartOf(const RowOperand& operand, int64_t row) const { return Locate(across, operand, row); }
  constexpr int64_t OffsetOf(const RowOperand& operand, int64_t column) const { return Locate(along, operand, column); }

  // Whether OffsetOf(column) is the column itself.
  constexpr bool IsDense(const RowOperand& operand) const {
    int64_t stride = 1;
    for (int axis = along.first; axis < along.end; stride *= sizes[axis++]) {
      if (sizes[axis] > 1 && operand.strides[axis] != stride) return false;
    }
    return true;
  }

  // Whether the next row is nearer in memory than the next column, as in the sums of a matrix's columns.
  constexpr bool LieSideBySide(const RowOperand& operand) const {
    return count() > 1 && operand.strides[across.first] < operand.strides[along.first];
  }

  constexpr Rows Transposed() const { return {across, along, sizes}; }

 private:
  constexpr int64_t Locate(const AxisRange& range, const RowOperand& operand, int64_t index) const {
    int64_t offset = 0;
    for (int axis = range.first; axis + 1 < range.end; index /= sizes[axis++]) {
      offset += index % sizes[axis] * operand.strides[axis];
    }
    return offset + index * operand.strides[range.end - 1];
  }
};

// A problem on rows has `rows`, of which there is at least one, and lists its operands() with the main input first.
template <size_t kCount>
void BindEach(const std::array<RowOperand*, kCount>& operands, const Binder& bind) {
  for (RowOperand* operand : operands) bind(operand->data);
}

}  // namespace foothill
