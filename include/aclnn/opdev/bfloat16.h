// The upper half of a float, for host code.
#ifndef FOOTHILL_ACLNN_BFLOAT16_H
#define FOOTHILL_ACLNN_BFLOAT16_H

#include <complex>
#include <ostream>

#include "fp16_t.h"

namespace op {

struct bfloat16 {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }

  uint16_t value;

  constexpr bfloat16() : value(0) {}
  constexpr bfloat16(uint16_t bits, from_bits_t /*tag*/) : value(bits) {}
  template <typename T, detail::IfNumber<T> = 0>
  bfloat16(T number) : value(detail::ToBfloatBits(static_cast<double>(number))) {}
  bfloat16(fp16_t number) : value(detail::ToBfloatBits(number.toDouble())) {}

  operator float() const { return detail::FromBfloatBits(value); }

  static bfloat16 round_to_bfloat16(float number) { return number; }
  static constexpr bfloat16 epsilon() { return {0x3C00, from_bits()}; }
  static constexpr bfloat16 highest() { return {0x7F7F, from_bits()}; }
  static constexpr bfloat16 lowest() { return {0xFF7F, from_bits()}; }
  static constexpr bfloat16 min_positive_normal() { return {0x0080, from_bits()}; }

  bfloat16 operator-() const { return {static_cast<uint16_t>(value ^ 0x8000), from_bits()}; }
  bfloat16& operator+=(bfloat16 other) { return *this = static_cast<float>(*this) + static_cast<float>(other); }
  bfloat16& operator-=(bfloat16 other) { return *this = static_cast<float>(*this) - static_cast<float>(other); }
  bfloat16& operator*=(bfloat16 other) { return *this = static_cast<float>(*this) * static_cast<float>(other); }
  bfloat16& operator/=(bfloat16 other) { return *this = static_cast<float>(*this) / static_cast<float>(other); }
};

// As on Ascend, equality compares bits: a NaN equals itself, and 0 differs from -0.
template <typename T>
typename std::enable_if<std::is_same<T, bfloat16>::value, bool>::type operator==(T left, T right) {
  return left.value == right.value;
}
template <typename T>
typename std::enable_if<std::is_same<T, bfloat16>::value, bool>::type operator!=(T left, T right) {
  return left.value != right.value;
}

inline std::ostream& operator<<(std::ostream& stream, const bfloat16& number) {
  return stream << static_cast<float>(number);
}

}  // namespace op

#endif
