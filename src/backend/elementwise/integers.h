// Elementwise kernels compute every integer type, and bool, in 64 bits that wrap.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.h"

// For code that both the CPU's kernels and the GPU's compile.
#ifdef __CUDACC__
#define FOOTHILL_KERNEL_INLINE __device__ __forceinline__
#else
#define FOOTHILL_KERNEL_INLINE __attribute__((always_inline)) inline
#endif

namespace foothill {

struct Integer {
  int64_t value;

  friend FOOTHILL_KERNEL_INLINE Integer operator+(Integer a, Integer b) {
    return {static_cast<int64_t>(static_cast<uint64_t>(a.value) + static_cast<uint64_t>(b.value))};
  }
  friend FOOTHILL_KERNEL_INLINE Integer operator*(Integer a, Integer b) {
    return {static_cast<int64_t>(static_cast<uint64_t>(a.value) * static_cast<uint64_t>(b.value))};
  }
};

// A program's bool may hold any byte, which C++'s may not.
enum class BoolByte : uint8_t {};

// Calls body(T()) with the element type of an integer or bool tensor.
template <class Body>
FOOTHILL_KERNEL_INLINE void WithIntegerElement(DType type, const Body& body) {
  switch (type) {
    case DType::kBool: return body(BoolByte{});
    case DType::kInt8: return body(int8_t{});
    case DType::kUint8: return body(uint8_t{});
    case DType::kInt16: return body(int16_t{});
    case DType::kInt32: return body(int32_t{});
    default: return body(int64_t{});
  }
}

template <class T>
FOOTHILL_KERNEL_INLINE Integer ToInteger(T element) {
  if constexpr (std::is_same_v<T, BoolByte>) {
    return {element != BoolByte{} ? 1 : 0};
  } else {
    return {element};
  }
}

template <class T>
FOOTHILL_KERNEL_INLINE T FromInteger(Integer integer) {
  if constexpr (std::is_same_v<T, BoolByte>) {
    return static_cast<BoolByte>(integer.value != 0 ? 1 : 0);
  } else {
    return static_cast<T>(integer.value);
  }
}

// Wraps a result into its promoted type, before it is converted to the output's.
FOOTHILL_KERNEL_INLINE void WrapInto(DType type, Integer* values, int64_t count) {
  WithIntegerElement(type, [&]<class T>(T) {
    for (int64_t index = 0; index < count; ++index) values[index] = ToInteger(FromInteger<T>(values[index]));
  });
}

}  // namespace foothill
