// IEEE 754 half precision for host code.
#ifndef FOOTHILL_ACLNN_FP16_T_H
#define FOOTHILL_ACLNN_FP16_T_H

#include <stdint.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "float_bits.h"

namespace op {

struct bfloat16;

namespace detail {

template <typename T, typename Result = int>
using IfNumber = typename std::enable_if<std::is_arithmetic<T>::value, Result>::type;

// Rounds to the nearest integer that the type holds. NaN gives 0.
template <typename Integer>
Integer Saturate(double number) {
  typedef std::numeric_limits<Integer> Limits;
  if (std::isnan(number)) return 0;
  if (number <= static_cast<double>(Limits::min())) return Limits::min();
  if (number >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(std::nearbyint(number));
}

}  // namespace detail

struct tagFp16 {
  uint16_t val;

  constexpr tagFp16() : val(0) {}
  // As on Ascend, constructing from uint16_t takes the bits, while assigning one converts its value.
  constexpr tagFp16(uint16_t bits) : val(bits) {}
  template <typename T, detail::IfNumber<T> = 0>
  tagFp16(T number) : val(detail::ToHalfBits(static_cast<double>(number))) {}
  template <typename T, typename std::enable_if<std::is_same<T, bfloat16>::value, int>::type = 0>
  tagFp16(T number) : val(detail::ToHalfBits(detail::FromBfloatBits(number.value))) {}

  template <typename T, detail::IfNumber<T> = 0>
  tagFp16& operator=(T number) {
    val = detail::ToHalfBits(static_cast<double>(number));
    return *this;
  }

  // Every other number type is reached through float, which holds each half exactly.
  operator float() const { return toFloat(); }

  float toFloat() const { return detail::FromHalfBits(val); }
  double toDouble() const { return toFloat(); }
  int8_t toInt8() const { return detail::Saturate<int8_t>(toDouble()); }
  uint8_t toUInt8() const { return detail::Saturate<uint8_t>(toDouble()); }
  int16_t toInt16() const { return detail::Saturate<int16_t>(toDouble()); }
  uint16_t toUInt16() const { return detail::Saturate<uint16_t>(toDouble()); }
  int32_t toInt32() const { return detail::Saturate<int32_t>(toDouble()); }
  uint32_t toUInt32() const { return detail::Saturate<uint32_t>(toDouble()); }

  // 1 for +infinity, -1 for -infinity, otherwise 0.
  int IsInf() const { return static_cast<int>(val == 0x7C00) - static_cast<int>(val == 0xFC00); }

  tagFp16& operator+=(tagFp16 other) { return *this = toFloat() + other.toFloat(); }
  tagFp16& operator-=(tagFp16 other) { return *this = toFloat() - other.toFloat(); }
  tagFp16& operator*=(tagFp16 other) { return *this = toFloat() * other.toFloat(); }
  tagFp16& operator/=(tagFp16 other) { return *this = toFloat() / other.toFloat(); }
};

typedef tagFp16 fp16_t;

namespace detail {

template <typename T>
using IfHalf = typename std::enable_if<std::is_same<T, fp16_t>::value || std::is_same<T, bfloat16>::value, T>::type;

}  // namespace detail

// Two halves of one type give that type. As templates these leave mixed operands, and comparisons, to float.
template <typename T>
detail::IfHalf<T> operator+(T left, T right) {
  return left += right;
}
template <typename T>
detail::IfHalf<T> operator-(T left, T right) {
  return left -= right;
}
template <typename T>
detail::IfHalf<T> operator*(T left, T right) {
  return left *= right;
}
template <typename T>
detail::IfHalf<T> operator/(T left, T right) {
  return left /= right;
}

}  // namespace op

namespace std {

inline bool isnan(const op::fp16_t& number) { return (number.val & 0x7FFF) > 0x7C00; }
inline op::fp16_t abs(const op::fp16_t& number) { return {static_cast<uint16_t>(number.val & 0x7FFF)}; }

}  // namespace std

#endif
