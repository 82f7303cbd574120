// Elementwise kernels compute every integer type, and bool, in 64 bits that wrap.
#pragma once

#include <cstdint>

// For code that both the CPU's kernels and the GPU's compile.
#ifdef __CUDACC__
#define FOOTHILL_KERNEL_INLINE __device__ __forceinline__
#else
#define FOOTHILL_KERNEL_INLINE __attribute__((always_inline)) inline
#endif

namespace foothill {

struct Integer {
  int64_t value;

  FOOTHILL_KERNEL_INLINE uint64_t bits() const { return static_cast<uint64_t>(value); }
  static FOOTHILL_KERNEL_INLINE Integer OfBits(uint64_t bits) { return {static_cast<int64_t>(bits)}; }

  friend FOOTHILL_KERNEL_INLINE Integer operator+(Integer a, Integer b) { return OfBits(a.bits() + b.bits()); }
  friend FOOTHILL_KERNEL_INLINE Integer operator-(Integer a, Integer b) { return OfBits(a.bits() - b.bits()); }
  friend FOOTHILL_KERNEL_INLINE Integer operator*(Integer a, Integer b) { return OfBits(a.bits() * b.bits()); }
  friend FOOTHILL_KERNEL_INLINE bool operator==(Integer a, Integer b) { return a.value == b.value; }
  friend FOOTHILL_KERNEL_INLINE bool operator<(Integer a, Integer b) { return a.value < b.value; }
  friend FOOTHILL_KERNEL_INLINE bool operator<=(Integer a, Integer b) { return a.value <= b.value; }
  friend FOOTHILL_KERNEL_INLINE bool operator>(Integer a, Integer b) { return a.value > b.value; }
};

// The Math of functors.h.
struct IntegerMath {
  static FOOTHILL_KERNEL_INLINE Integer Constant(int64_t value) { return {value}; }
  static FOOTHILL_KERNEL_INLINE Integer Select(bool condition, Integer yes, Integer no) {
    return {condition ? yes.value : no.value};
  }
  static FOOTHILL_KERNEL_INLINE bool IsNaN(Integer /*x*/) { return false; }
  static FOOTHILL_KERNEL_INLINE Integer Neg(Integer x) { return Integer{0} - x; }
  static FOOTHILL_KERNEL_INLINE Integer Abs(Integer x) { return Select(x.value < 0, Neg(x), x); }

  // The processor would trap on the two divisors that are set apart.
  static FOOTHILL_KERNEL_INLINE Integer TruncatedQuotient(Integer a, Integer b) {
    if (b.value == 0) return {0};
    return b.value == -1 ? Neg(a) : Integer{a.value / b.value};
  }

  static FOOTHILL_KERNEL_INLINE Integer MulAdd(Integer a, Integer b, Integer c) { return a * b + c; }

  static FOOTHILL_KERNEL_INLINE Integer Pow(Integer base, Integer exponent) {
    if (exponent.value < 0 && base.value != 1 && base.value != -1) return {0};
    Integer power{1};
    for (uint64_t rest = exponent.bits(); rest != 0; rest >>= 1, base = base * base) {
      if (rest % 2 != 0) power = power * base;
    }
    return power;
  }
};

}  // namespace foothill
