// Elements and runs of a row, to and from the floats or Integers that kernels compute in.
#pragma once

#include <type_traits>

#include "backend/cuda/elementwise/thread_math.cuh"
#include "backend/cuda/rows/teams.cuh"
#include "backend/elementwise/conversions.h"

namespace foothill::cuda {

FOOTHILL_DEVICE bool HoldsFloats(const RowOperand& operand) {
  return operand.type == DType::kFloat32 || IsHalf(operand.type);
}

template <class Value>
FOOTHILL_DEVICE Value LoadValue(const RowOperand& operand, int64_t offset) {
  if (HoldsFloats(operand)) return Converted<Value>(LoadFloat(operand.data, offset, operand.type));
  return WithIntegerElement(
      operand.type, [&]<class T>(T) { return Converted<Value>(reinterpret_cast<const T*>(operand.data)[offset]); });
}

FOOTHILL_DEVICE void StoreValue(float value, const RowOperand& operand, int64_t offset) {
  if (IsHalf(operand.type)) {
    reinterpret_cast<uint16_t*>(operand.data)[offset] = static_cast<uint16_t>(PackAs(operand.type, value, 0));
  } else {
    reinterpret_cast<float*>(operand.data)[offset] = value;
  }
}

FOOTHILL_DEVICE void StoreValue(Integer value, const RowOperand& operand, int64_t offset) {
  WithIntegerElement(operand.type,
                     [&]<class T>(T) { reinterpret_cast<T*>(operand.data)[offset] = Converted<T>(value); });
}

// For a float operand with one element for each row, at any alignment. Does nothing if it is absent.
FOOTHILL_DEVICE void StoreStatistic(float value, const Rows& rows, const RowOperand& operand, int64_t row) {
  if (operand.data == nullptr) return;
  const int size = IsHalf(operand.type) ? 2 : 4;
  const uint32_t bits = size == 2 ? PackAs(operand.type, value, 0) : std::bit_cast<uint32_t>(value);
  std::byte* to = operand.data + rows.StartOf(operand, row) * size;
  for (int index = 0; index < size; ++index) to[index] = static_cast<std::byte>(bits >> 8 * index);
}

// One row of one operand. A run may reach past the row's end, where it reads 0 and writes nothing.
template <class Value>
class OperandRow {
 public:
  using Values = Run<Value, kRowRun>;

  FOOTHILL_DEVICE OperandRow(const Rows& rows, const RowOperand& operand, int64_t row)
      : rows_(rows),
        operand_(operand),
        start_(present() ? rows.StartOf(operand, row) : 0),
        dense_floats_(HoldsFloats(operand) && rows.IsDense(operand)) {}

  FOOTHILL_DEVICE bool present() const { return operand_.data != nullptr; }

  FOOTHILL_DEVICE Values Read(int64_t column) const {
    if constexpr (std::is_same_v<Value, float>) {
      if (dense_floats_) return LoadFloats(operand_.data, start_ + column, operand_.type, rows_.length() - column);
    }
    return Gather(rows_, operand_, start_, column);
  }

  FOOTHILL_DEVICE void Write(const Values& values, int64_t column) const {
    if constexpr (std::is_same_v<Value, float>) {
      if (dense_floats_)
        return StoreFloats(values, operand_.data, start_ + column, operand_.type, rows_.length() - column);
    }
    Scatter(values, rows_, operand_, start_, column);
  }

 private:
  static FOOTHILL_OUT_OF_LINE Values Gather(const Rows& rows, const RowOperand& operand, int64_t start,
                                            int64_t column) {
    Values values{};
    FOOTHILL_ROLLED
    for (int index = 0; index < kRowRun && column + index < rows.length(); ++index) {
      values.elements[index] = LoadValue<Value>(operand, start + rows.OffsetOf(operand, column + index));
    }
    return values;
  }

  static FOOTHILL_OUT_OF_LINE void Scatter(Values values, const Rows& rows, const RowOperand& operand, int64_t start,
                                           int64_t column) {
    FOOTHILL_ROLLED
    for (int index = 0; index < kRowRun && column + index < rows.length(); ++index) {
      StoreValue(values.elements[index], operand, start + rows.OffsetOf(operand, column + index));
    }
  }

  const Rows& rows_;
  const RowOperand& operand_;
  int64_t start_;
  bool dense_floats_;
};

// Calls visit(index) for each of a run's elements, as far as `count` reaches.
template <class Visit>
FOOTHILL_DEVICE void ForEachInRun(int64_t count, const Visit& visit) {
  FOOTHILL_UNROLLED
  for (int index = 0; index < kRowRun; ++index) {
    if (index < count) visit(index);
  }
}

}  // namespace foothill::cuda
