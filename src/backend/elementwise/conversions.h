// One number to another type, as ConvertProblem describes. Each backend has its own instructions for the halves.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "backend/elementwise/integers.h"
#include "core/dtype.h"

namespace foothill {

// A program's bool may hold any byte, which C++'s may not.
enum class BoolByte : uint8_t {};

// Calls body(T()) with the element type of an integer or bool tensor.
template <class Body>
FOOTHILL_KERNEL_INLINE auto WithIntegerElement(DType type, const Body& body) {
  switch (type) {
    case DType::kBool: return body(BoolByte{});
    case DType::kInt8: return body(int8_t{});
    case DType::kUint8: return body(uint8_t{});
    case DType::kInt16: return body(int16_t{});
    case DType::kUint16: return body(uint16_t{});
    case DType::kInt32: return body(int32_t{});
    case DType::kUint32: return body(uint32_t{});
    case DType::kUint64: return body(uint64_t{});
    default: return body(int64_t{});
  }
}

// It converts whatever the number is, so that the compiler can vectorise it.
template <class To, class Real>
FOOTHILL_KERNEL_INLINE To Saturated(Real number) {
  constexpr To kHighest = std::numeric_limits<To>::max();
  constexpr auto kLowest = static_cast<Real>(std::numeric_limits<To>::min());
  constexpr Real kPastHighest = static_cast<Real>((kHighest >> 1) + 1) * 2;
  const Real inside = number < kPastHighest ? number : Real{0};
  const auto truncated = static_cast<To>(inside < kLowest ? kLowest : inside);
  return number >= kPastHighest ? kHighest : truncated;
}

template <class To, class From>
FOOTHILL_KERNEL_INLINE To Converted(From number) {
  if constexpr (std::is_same_v<From, Integer>) {
    return Converted<To>(number.value);
  } else if constexpr (std::is_same_v<From, BoolByte>) {
    return Converted<To>(number != BoolByte{} ? 1 : 0);
  } else if constexpr (std::is_same_v<To, Integer>) {
    return {Converted<int64_t>(number)};
  } else if constexpr (std::is_same_v<To, BoolByte>) {
    return static_cast<BoolByte>(number != 0 ? 1 : 0);
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return Saturated<To>(number);
  } else {
    return static_cast<To>(number);  // NOLINT(bugprone-signed-char-misuse)
  }
}

FOOTHILL_KERNEL_INLINE void WrapInto(DType type, Integer* values, int64_t count) {
  WithIntegerElement(type, [&]<class T>(T) {
    for (int64_t index = 0; index < count; ++index) values[index] = Converted<Integer>(Converted<T>(values[index]));
  });
}

}  // namespace foothill
