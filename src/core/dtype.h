#pragma once

#include <cstdint>
#include <string_view>

#include "core/export.h"

namespace foothill {

// Numbered as aclDataType is. Any other number is a type with no name and no size.
enum class DType : int32_t {  // NOLINT(performance-enum-size)
  kUndefined = -1,
  kFloat32 = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 6,
  kUint16 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kFloat64 = 11,
  kBool = 12,
  kString = 13,
  kComplex64 = 16,
  kComplex128 = 17,
  kBfloat16 = 27,
  kInt4 = 29,
  kUint1 = 30,
  kComplex32 = 33,
  kHifloat8 = 34,
  kFloat8E5M2 = 35,
  kFloat8E4M3 = 36,
  kFloat8E8M0 = 37,
  kFloat6E3M2 = 38,
  kFloat6E2M3 = 39,
  kFloat4E2M1 = 40,
  kFloat4E1M2 = 41,
};

// Bytes per element, rounded up; 0 where there is no fixed size.
FOOTHILL_PRIVATE int64_t SizeOf(DType type);
FOOTHILL_PRIVATE std::string_view NameOf(DType type);

constexpr bool IsHalf(DType type) { return type == DType::kFloat16 || type == DType::kBfloat16; }

}  // namespace foothill
