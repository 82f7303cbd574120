#pragma once

#include <cstdint>
#include <string>

#include "core/dtype.h"

namespace foothill {

// A number that the host passes by value.
struct ScalarValue {
  DType type = DType::kUndefined;
  double real = 0;      // for every type
  int64_t integer = 0;  // for the integer types and bool
};

constexpr bool IsFloat(DType type) { return IsHalf(type) || type == DType::kFloat32 || type == DType::kFloat64; }

// "FLOAT(0.5)"
std::string ToString(const ScalarValue& scalar);

}  // namespace foothill
