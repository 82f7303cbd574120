#include "ops/elementwise/scalars.h"

#include <cmath>

#include "aclnn/opdev/float_bits.h"
#include "backend/elementwise/conversions.h"
#include "core/error.h"

namespace foothill {

ScalarValue ScalarWrappedInto(DType type, ScalarValue scalar) {
  if (IsFloat(type)) return scalar;
  Integer integer{scalar.integer};
  WrapInto(type, &integer, 1);
  scalar.integer = integer.value;
  return scalar;
}

ScalarValue ScalarHeldBy(DType type, ScalarValue scalar, std::string_view name) {
  if (IsFloat(type)) return scalar;
  if (type == DType::kBool) return {type, scalar.real != 0 ? 1.0 : 0.0, scalar.real != 0 ? 1 : 0};
  bool held = true;
  const double whole = std::trunc(scalar.real);
  if (IsFloat(scalar.type)) {
    held = whole >= -0x1p63 && whole < 0x1p64;
    scalar.integer = whole < 0 ? Converted<int64_t>(whole) : static_cast<int64_t>(Converted<uint64_t>(whole));
  }
  // The highest bit must mean the same to the scalar and to the type.
  held = held && (scalar.integer >= 0 || (whole < 0) != (type == DType::kUint64));
  if (!held || ScalarWrappedInto(type, scalar).integer != scalar.integer) {
    Refuse("{} is {}, which is outside the range of {}", name, ToString(scalar), NameOf(type));
  }
  return scalar;
}

// Some callers make every scalar a float, so a whole one passes for an integer.
ScalarValue CoefficientFor(DType type, ScalarValue scalar, std::string_view name, const Policy& policy) {
  if (!IsFloat(type) && IsFloat(scalar.type)) {
    if (std::trunc(scalar.real) != scalar.real || std::abs(scalar.real) >= 0x1p63) {
      Refuse("{} is {}, expected a whole number below 2^63, because the inputs promote to {}", name, ToString(scalar),
             NameOf(type));
    }
    policy.Unportable(fmt::format("{} is a float and the inputs are not, which Ascend may refuse", name));
    scalar.integer = static_cast<int64_t>(scalar.real);
  }
  return ScalarWrappedInto(type, scalar);
}

ScalarValue ScalarComparedWith(DType type, ScalarValue scalar) {
  const auto single = static_cast<float>(scalar.real);
  if (type == DType::kFloat16) scalar.real = op::detail::FromHalfBits(op::detail::ToHalfBits(single));
  if (type == DType::kBfloat16) scalar.real = op::detail::FromBfloatBits(op::detail::ToBfloatBits(single));
  return ScalarWrappedInto(type, scalar);
}

}  // namespace foothill
