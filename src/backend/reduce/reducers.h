// What each reduction computes, written once for all backends.
//
// A reducer lifts each Input to a State, merges states in any grouping, and finishes with a Result. Inputs and results
// are floats or Integers, which the backend converts from and to the tensors' types.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "backend/elementwise/integers.h"
#include "core/problems/reduce.h"
#include "core/scalar_value.h"

namespace foothill::reducers {

// Numbers that sort as the elements do. The two zeros are equal, and so are all NaNs, which are the greatest.
FOOTHILL_KERNEL_INLINE uint64_t OrderedKey(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<uint32_t>(value == 0 ? 0.0F : value);
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}
FOOTHILL_KERNEL_INLINE uint64_t OrderedKey(Integer value) {
  return value.bits() ^ uint64_t { 1 } << 63;
}

struct RealAdder {
  using Input = float;
  using State = double;
  using Result = float;

  static FOOTHILL_KERNEL_INLINE State Start() { return 0; }
  static FOOTHILL_KERNEL_INLINE State Merge(State a, State b) { return a + b; }
};

struct RealSum : RealAdder {
  double factor = 1;

  static FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t /*column*/) { return value; }
  FOOTHILL_KERNEL_INLINE Result Finish(State sum) const { return static_cast<float>(sum * factor); }
};

struct EuclideanNorm : RealAdder {
  static FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t /*column*/) { return double{value} * value; }
  static FOOTHILL_KERNEL_INLINE Result Finish(State sum) { return static_cast<float>(std::sqrt(sum)); }
};

// The power 0 counts the elements that are not zero.
struct PowerNorm : RealAdder {
  double power;

  FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t /*column*/) const {
    if (power == 0) return value != 0 ? 1 : 0;
    return power == 1 ? std::abs(value) : std::pow(double{std::abs(value)}, power);
  }
  FOOTHILL_KERNEL_INLINE Result Finish(State sum) const {
    return static_cast<float>(power == 0 || power == 1 ? sum : std::pow(sum, 1 / power));
  }
};

// The greatest magnitude, or with a sign of -1 the least. A NaN wins.
struct ExtremeNorm {
  using Input = float;
  using State = float;
  using Result = float;

  float sign;

  static FOOTHILL_KERNEL_INLINE State Start() { return -INFINITY; }
  FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t /*column*/) const { return sign * std::abs(value); }
  static FOOTHILL_KERNEL_INLINE State Merge(State a, State b) { return a > b || std::isnan(a) ? a : b; }
  static FOOTHILL_KERNEL_INLINE Result Finish(State extreme) { return std::abs(extreme); }
};

struct IntegerSum {
  using Input = Integer;
  using State = Integer;
  using Result = Integer;

  static FOOTHILL_KERNEL_INLINE State Start() { return {0}; }
  static FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t /*column*/) { return value; }
  static FOOTHILL_KERNEL_INLINE State Merge(State a, State b) { return a + b; }
  static FOOTHILL_KERNEL_INLINE Result Finish(State sum) { return sum; }
};

// No integer but 0 converts to the float 0.
struct NonzeroCount : IntegerSum {
  using Input = float;

  static FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t /*column*/) { return {value != 0 ? 1 : 0}; }
};

template <class Value>
struct ArgMax {
  using Input = Value;
  struct State {
    uint64_t key;
    int64_t column;
  };
  using Result = Integer;

  static FOOTHILL_KERNEL_INLINE State Start() { return {0, INT64_MAX}; }
  static FOOTHILL_KERNEL_INLINE State Lift(Input value, int64_t column) { return {OrderedKey(value), column}; }
  static FOOTHILL_KERNEL_INLINE State Merge(State a, State b) {
    return a.key > b.key || (a.key == b.key && a.column < b.column) ? a : b;
  }
  static FOOTHILL_KERNEL_INLINE Result Finish(State greatest) { return {greatest.column}; }
};

// Calls use(reducer) on the host.
template <class Use>
auto WithReducer(const ReduceProblem& problem, const Use& use) {
  const double power = problem.power;
  switch (problem.reduction) {
    case ReductionKind::kArgMax: return IsFloat(problem.input.type) ? use(ArgMax<float>()) : use(ArgMax<Integer>());
    case ReductionKind::kNorm:
      if (std::isinf(power)) return use(ExtremeNorm{power > 0 ? 1.0F : -1.0F});
      return power == 2 ? use(EuclideanNorm()) : use(PowerNorm{{}, power});
    case ReductionKind::kMean: return use(RealSum{{}, 1 / static_cast<double>(problem.rows.length())});
    default:
      if (problem.output.type == DType::kBool) return use(NonzeroCount());
      return IsFloat(problem.output.type) ? use(RealSum()) : use(IntegerSum());
  }
}

}  // namespace foothill::reducers
